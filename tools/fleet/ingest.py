"""Convert a folder of recordings into Parquet tables, on Spark. docs/fleet.md is the manual.

This is the command line. It sends the fleet_*.py modules beside it to the executors.
"""

import argparse
import os
import shutil
import sys
from pathlib import Path

from pyspark.sql import SparkSession

import fleet_ids
import fleet_tables
import fleet_task
from fleet_job import Job

MOST_FAILURES_SHOWN = 20
SETTINGS = {
    # Rows are recordings and pieces of tables, so a few of them make a batch.
    "spark.sql.execution.arrow.maxRecordsPerBatch": "4",
    "spark.sql.parquet.enableVectorizedReader": "false",
    "spark.sql.parquet.compression.codec": "zstd",
    # The local file system without its checksum files, which cannot have a colon in their names.
    "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "spark.hadoop.fs.file.impl.disable.cache": "true",
}


def converter_command(options: argparse.Namespace) -> list[str]:
    """Paths are made absolute, since perf2sql runs in a folder of its own."""
    program = options.perf2sql
    command = [os.path.abspath(program) if os.sep in program else program]
    for folder in options.debug_dir:
        command += ["--debug-dir", os.path.abspath(folder)]
    for label in options.label:
        command += ["--label", label]
    if options.symfs:
        command += ["--symfs", os.path.abspath(options.symfs)]
    if options.debuginfod:
        command.append("--debuginfod")
    return command


def parse_options() -> argparse.Namespace:
    built = Path(__file__).resolve().parent / "../../build/bin/perf2sql"
    parser = argparse.ArgumentParser(
        description="Convert the recordings under INPUT_DIR that OUTPUT_DIR does not yet hold"
                    " into Parquet tables, partitioned by day and host.",
        epilog="example: spark-submit ingest.py hdfs:///recordings hdfs:///profiles")
    parser.add_argument("input", metavar="INPUT_DIR")
    parser.add_argument("output", metavar="OUTPUT_DIR")
    parser.add_argument("--debug-dir", metavar="DIR", action="append", default=[],
                        help="a folder of binaries and debug files, on every executor")
    parser.add_argument("--symfs", metavar="DIR",
                        help="a copy of the hosts' root file system, on every executor")
    parser.add_argument("--debuginfod", action="store_true",
                        help="ask the servers in DEBUGINFOD_URLS for debug files")
    parser.add_argument("--label", metavar="KEY=VALUE", action="append", default=[],
                        help="a label for the recordings that this run adds")
    parser.add_argument("--perf2sql", metavar="PROGRAM", default=(
        str(built) if built.exists() and not shutil.which("perf2sql") else "perf2sql"),
        help="the converter on the executors (default: %(default)s)")
    parser.add_argument("--max-size", metavar="MIB", type=float, default=128,
                        help="list larger files as failures (default: %(default)s)")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, default=1800,
                        help="list slower conversions as failures (default: %(default)s)")
    parser.add_argument("-q", "--quiet", action="store_true", help="print only errors")
    return parser.parse_args()


def start_spark(options: argparse.Namespace) -> SparkSession:
    builder = SparkSession.builder.appName("perf2sql ingest")
    for key, value in SETTINGS.items():
        builder = builder.config(key, value)
    if options.debuginfod and "DEBUGINFOD_URLS" in os.environ:
        builder = builder.config("spark.executorEnv.DEBUGINFOD_URLS", os.environ["DEBUGINFOD_URLS"])
    spark = builder.getOrCreate()
    spark.sparkContext.setLogLevel("ERROR" if options.quiet else "WARN")
    for module in fleet_ids, fleet_tables, fleet_task:
        spark.sparkContext.addPyFile(Path(str(module.__file__)).resolve().as_uri())
    return spark


def say(message: str) -> None:
    """Names of files are anybody's text, so control characters are spelt out."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
    print(f"ingest: {shown}", file=sys.stderr)


def main() -> int:
    options = parse_options()
    spark = start_spark(options)
    try:
        job = Job(spark, options, converter_command(options))
        job.run()
    except (fleet_task.Failure, OSError) as failure:
        say(str(failure))
        return 1
    finally:
        spark.stop()
    if not options.quiet:
        for path, reason in sorted(job.failures.items())[:MOST_FAILURES_SHOWN]:
            say(f"{path}: {reason}")
        say(f"recordings added: {job.added}; files that failed: {len(job.failures)}"
            + (f", listed in {job.output.uri}/failures" if job.failures else ""))
    return 0


if __name__ == "__main__":
    sys.exit(main())
