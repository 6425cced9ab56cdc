"""What the driver runs: finds the new files, has them converted, and publishes the result.

Rows reach OUTPUT_DIR/_staging first. The driver, which sees only file names and a summary of each
recording, then renames them to

    OUTPUT_DIR/TABLE/day=DAY/host=HOST/RECORDING_ID.parquet

That name depends only on the recording, so converting it again replaces its rows and cannot double
them. `recordings` is published after the other tables and `files`, the list of inputs that are
done, after that. So whatever a killed run left unfinished is converted again.
"""

import argparse
import json
import uuid
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from fleet_folder import Folder, Input
from fleet_tables import TABLES, Recording, spark_schema
from fleet_task import PIECE_SCHEMA, REPORT, Failure, convert, unpack

FILES_PER_ROUND = 2000
RENAMING_THREADS = 16
FILES_SCHEMA = "path string, size long, modified_ms long"
PATTERN_CHARACTERS = frozenset("{}[]*?\\")

OPEN_COST = "spark.sql.files.openCostInBytes"
PARTITION_SIZE = "spark.sql.files.maxPartitionBytes"


def in_parallel(action: Callable[[Any], None], items: Iterable[Any]) -> None:
    with ThreadPoolExecutor(RENAMING_THREADS) as pool:
        list(pool.map(action, items))


def union(frames: list[DataFrame]) -> DataFrame:
    """By halves, since Spark analyses each step's whole plan."""
    half = len(frames) // 2
    return union(frames[:half]).union(union(frames[half:])) if half else frames[0]


class Job:
    def __init__(self, spark: SparkSession, options: argparse.Namespace,
                 converter: list[str]) -> None:
        self.spark = spark
        self.options = options
        self.converter = converter
        self.input = Folder(spark, options.input)
        self.output = Folder(spark, options.output)
        self.staging = f"_staging/{uuid.uuid4().hex}"
        self.failures: dict[str, str] = {}
        self.added = 0

    def run(self) -> None:
        if not self.input.has(""):
            raise Failure(f"{self.input.uri} does not exist")
        if f"{self.input.uri}/".startswith(f"{self.output.uri}/"):
            raise Failure("INPUT_DIR must not be OUTPUT_DIR, or inside it")
        self.take_over()
        inputs = self.new_inputs()
        for start in range(0, len(inputs), FILES_PER_ROUND):
            self.ingest(inputs[start:start + FILES_PER_ROUND])
        self.publish_list("failures", "failures.parquet", "path string, reason string",
                          sorted(self.failures.items()))
        self.output.remove(self.staging)

    def take_over(self) -> None:
        """Clear what other runs staged. One that still runs loses its token first, and stops."""
        for other in self.output.children("_staging"):
            self.output.remove(f"{other}/token")
            self.output.remove(other)
        self.output.create(f"{self.staging}/token")

    def check_token(self) -> None:
        if not self.output.has(f"{self.staging}/token"):
            raise Failure(f"a later run has taken over {self.output.uri}")

    def reader(self, schema: str) -> Any:
        """Paths are taken as they are, and not as patterns."""
        return self.spark.read.schema(schema).option("__globPaths__", "false")

    def read_table(self, name: str, schema: str) -> DataFrame:
        if not self.output.has(name):
            return self.spark.createDataFrame([], schema)
        return self.reader(schema).parquet(self.output.uri_of(name))

    def new_inputs(self) -> list[Input]:
        found = self.spark.createDataFrame(self.input.files(but=self.output.uri), FILES_SCHEMA)
        done = self.read_table("files", FILES_SCHEMA)
        new = found.join(done, found.columns, "anti").collect()
        inputs = []
        for file in sorted(Input(*row) for row in new):
            if file.size == 0:
                self.failures[file.path] = "the file is empty"
            elif file.size > self.options.max_size * 2**20:
                self.failures[file.path] = (f"the file is over {self.options.max_size:g} MiB;"
                                            " raise --max-size and the executors' memory")
            else:
                inputs.append(file)
        return inputs

    def ingest(self, inputs: list[Input]) -> None:
        pieces = self.stage_pieces([file.path for file in inputs if self.input.has(file.path)])
        copies: list[tuple[Recording, list[str]]] = []
        for row in pieces.where(pieces.kind == REPORT).collect():
            report = json.loads(row.data)
            if "reason" in report:
                self.failures[row.source] = report["reason"]
            else:
                copies.append((Recording(*report["recording"]), report["tables"]))

        if len({(copy.id, copy.source) for copy, _ in copies}) < len(copies):
            raise Failure("Spark read a file twice, which would double its rows")
        converted = {copy.source for copy, _ in copies}
        for file in inputs:
            if file.path not in converted:
                self.failures.setdefault(file.path, "Spark could not read the file")
        self.publish_recordings(pieces, copies)
        self.publish_list("files", f"{uuid.uuid4().hex}.parquet", FILES_SCHEMA,
                          [file for file in inputs if file.path in converted])

    def read_files(self, paths: list[str]) -> DataFrame:
        """Spark reads a whole list again for each path in it that looks like a pattern, even with
        patterns turned off. So such a path gets a list of its own."""
        reader = self.spark.read.format("binaryFile").options(
            __globPaths__="false", ignoreMissingFiles="true", ignoreCorruptFiles="true")
        plain = [path for path in paths if PATTERN_CHARACTERS.isdisjoint(path)]
        odd = [[path] for path in paths if not PATTERN_CHARACTERS.isdisjoint(path)]
        return union([reader.load(group) for group in [plain, *odd]])

    def stage_pieces(self, paths: list[str]) -> DataFrame:
        """Convert once, and keep the result for the job that each table needs."""
        target = self.output.uri_of(f"{self.staging}/pieces")
        files = self.read_files(paths)
        task = partial(convert, self.converter, self.options.timeout)
        writer = files.select("path", "content").mapInArrow(task, PIECE_SCHEMA).write

        # A recording a task: opening a file costs as much as a whole partition may.
        self.spark.conf.set(OPEN_COST, self.spark.conf.get(PARTITION_SIZE) or "")
        writer.option("parquet.page.size.row.check.min", "1").parquet(
            target, mode="overwrite", partitionBy="kind")
        self.spark.conf.unset(OPEN_COST)
        return self.reader(PIECE_SCHEMA).parquet(target)

    def published(self, ids: list[int]) -> dict[int, Recording]:
        table = self.read_table("recordings", spark_schema("recordings"))
        rows = table.where(table.id.isin(ids)).select("id", "path", *Recording._fields[2:])
        return {row.id: Recording(*row) for row in rows.collect()}

    def publish_recordings(self, pieces: DataFrame,
                           copies: list[tuple[Recording, list[str]]]) -> None:
        old = self.published([copy.id for copy, _ in copies])
        best = {copy.id: (copy, tables) for copy, tables in
                sorted(copies, key=lambda pair: (pair[0].rank(), pair[0].source))
                if copy.id not in old or copy.rank() > old[copy.id].rank()}
        chosen = self.spark.createDataFrame([(copy.source, copy.id) for copy, _ in best.values()],
                                            "source string, recording_id long")
        pieces = pieces.join(chosen.hint("broadcast"), chosen.columns, "semi")

        staged = {table for _, tables in best.values() for table in tables}
        in_parallel(partial(self.stage_table, pieces), staged)
        for table in TABLES:
            self.check_token()
            in_parallel(partial(self.publish_file, table, old), best.values())
        self.added += len(best)

    def stage_table(self, pieces: DataFrame, table: str) -> None:
        """One task gets all of a recording's pieces, and so writes one file for it."""
        ordered = pieces.where(pieces.kind == table).repartition("recording_id") \
            .sortWithinPartitions("recording_id", "piece")
        rows = ordered.select("data").mapInArrow(unpack, spark_schema(table))
        rows.withColumn("of", rows.recording_id).write.option("maxRecordsPerFile", "0").parquet(
            self.output.uri_of(f"{self.staging}/{table}"), mode="overwrite", partitionBy="of")

    def publish_file(self, table: str, old: dict[int, Recording],
                     copy: tuple[Recording, list[str]]) -> None:
        recording, tables = copy
        if recording.id in old:
            self.output.remove(f"{table}/{old[recording.id].location()}")
        if table in tables:
            (staged,) = self.output.files(f"{self.staging}/{table}/of={recording.id}")
            self.output.move(staged.path, f"{table}/{recording.location()}")

    def publish_list(self, table: str, name: str, schema: str, rows: Sequence[Any]) -> None:
        folder = f"{self.staging}/{table}"
        self.spark.createDataFrame(rows, schema).coalesce(1).write.parquet(
            self.output.uri_of(folder), mode="overwrite")
        self.check_token()
        (staged,) = self.output.files(folder)
        self.output.move(staged.path, f"{table}/{name}")
