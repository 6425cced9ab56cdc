"""Real Spark on loopback: a master, two workers and two executor processes for each job."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import PERF2SQL, ROOT, TIMEOUT, run

ENV = Path(os.environ.get("FLEET_ENV", Path.home() / ".cache/perf2sql/fleet"))
PYTHON = ENV / "bin/python"
INGEST = ROOT / "tools/fleet/ingest.py"

SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.scheduler.maxRegisteredResourcesWaitingTime": f"{TIMEOUT}s",
    "spark.network.timeout": f"{TIMEOUT}s",
    "spark.sql.shuffle.partitions": "2",
    "spark.eventLog.enabled": "true",
    "spark.eventLog.compress": "false",
    "spark.eventLog.rolling.enabled": "false",
}


def environment(scratch, short=True):
    (home,) = {path.resolve() for path in ENV.glob("lib/python3*/site-packages/pyspark")}
    return {
        **os.environ, "PATH": f"{ENV}/bin:{PERF2SQL.parent}:{os.environ['PATH']}",
        "JAVA_HOME": f"{ENV}/lib/jvm", "SPARK_HOME": str(home), "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": str(PYTHON), "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1", "SPARK_LOCAL_DIRS": str(scratch),
        "TMPDIR": str(scratch), "LC_ALL": "C.UTF-8",
        # Short jobs do not repay the optimizing compiler.
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC" if short else "",
    }


class Ingest:
    """One run of ingest.py, to its end or until `kill_when()` is true."""

    def __init__(self, *arguments, master="local-cluster[2,1,1024]", short=True,
                 kill_when=lambda: False):
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            (scratch / "events").mkdir()
            settings = {**SETTINGS, "spark.eventLog.dir": scratch / "events"}
            command = [ENV / "bin/spark-submit", "--master", master,
                       *(f"--conf={key}={value}" for key, value in settings.items()),
                       INGEST, *arguments]
            with open(scratch / "log", "w") as log:
                self.status = self.wait(subprocess.Popen(
                    command, env=environment(scratch, short), stdout=log, stderr=log,
                    start_new_session=True), kill_when)
            self.log = (scratch / "log").read_text(errors="replace")
            self.events = [json.loads(line) for path in (scratch / "events").glob("[!.]*")
                           for line in path.open() if line.endswith("\n")]

    @staticmethod
    def wait(process, kill_when):
        deadline = time.monotonic() + 3 * TIMEOUT
        try:
            while process.poll() is None and not kill_when():
                assert time.monotonic() < deadline
                time.sleep(0.02)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        return process.wait()

    def converting_tasks(self):
        """The executor of each task that read a recording."""
        stages = {event["Stage Info"]["Stage ID"] for event in self.events
                  if event["Event"] == "SparkListenerStageSubmitted"
                  and "Scan binaryFile" in json.dumps(event["Stage Info"]["RDD Info"])}
        return [event["Task Info"]["Executor ID"] for event in self.events
                if event["Event"] == "SparkListenerTaskEnd" and event["Stage ID"] in stages]


def ask(engine, folder, statements):
    """The rows of each statement, run in `folder` by "duckdb" or "spark"."""
    arguments = "--master local[1] --conf spark.ui.enabled=false pyspark-shell"
    with tempfile.TemporaryDirectory() as scratch:
        result = run(PYTHON, Path(__file__).with_name("ask.py"), engine, cwd=folder,
                     input=json.dumps(statements),
                     env={**environment(scratch), "PYSPARK_SUBMIT_ARGS": arguments})
    return [[tuple(row) for row in rows] for rows in json.loads(result.stdout)]
