"""What executors run: perf2sql on one recording, whose tables come back as pieces.

A piece is a row that holds some thousands of a table's rows in Arrow's stream format, so one pass
over a recording can yield all its tables. A piece of kind REPORT holds JSON for the driver.
"""

import json
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow

from fleet_ids import hash_shared_tables, list_used, query_for, recording_id
from fleet_tables import TABLES, Recording, columns_of

ROWS_PER_PIECE = 32768
EXIT_USAGE = 2
ARROW_TYPES = {"": "int64", "text": "string", "real": "float64"}
PIECE_SCHEMA = "kind string, source string, recording_id long, piece long, data binary"
REPORT = "report"


class Failure(Exception):
    """The job cannot go on."""


class BadFile(Exception):
    """One input cannot be converted."""


def pack(table: str, rows: list[Any]) -> bytes:
    schema = pyarrow.schema((name, ARROW_TYPES[kind]) for name, kind in columns_of(table))
    columns = pyarrow.array(rows, pyarrow.struct(schema))
    options = pyarrow.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    sink = pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(sink, schema, options=options) as stream:
        stream.write_batch(pyarrow.RecordBatch.from_struct_array(columns))
    return bytes(sink.getvalue())


def unpack(batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        for data in batch.column("data"):
            yield from pyarrow.ipc.open_stream(data.as_buffer())


def piece(kind: str, source: str, recording: int, number: int, data: bytes) -> Any:
    return pyarrow.RecordBatch.from_pydict({
        "kind": [kind], "source": [source], "recording_id": [recording], "piece": [number],
        "data": [data]})


def read_database(path: Path, source: str) -> Iterator[Any]:
    with closing(sqlite3.connect(path)) as db:
        hash_shared_tables(db)
        recordings = db.execute("SELECT id, fingerprint, status, size, started_at, hostname"
                                " FROM recordings").fetchall()
        for local, fingerprint, *facts in recordings:
            recording = Recording(recording_id(fingerprint), source, *facts)
            parameters = {"local": local, "recording": recording.id, "source": source}
            tables = set()
            list_used(db, local)
            for table in TABLES:
                cursor = db.execute(query_for(table), parameters)
                for number, rows in enumerate(iter(partial(cursor.fetchmany, ROWS_PER_PIECE), [])):
                    tables.add(table)
                    yield piece(table, source, recording.id, number, pack(table, rows))
            report = {"recording": recording, "tables": sorted(tables)}
            yield piece(REPORT, source, recording.id, 0, json.dumps(report).encode())


def run_converter(command: Sequence[str], timeout: float, folder: str) -> None:
    """What would fail for every file raises Failure, which stops the job."""
    try:
        result = subprocess.run([*command, "-q", "-o", "perf.db", "recording"], cwd=folder,
                                stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                errors="backslashreplace", timeout=timeout)
    except subprocess.TimeoutExpired:
        raise BadFile(f"perf2sql took over {timeout:g} seconds; see --timeout") from None
    except OSError as error:
        raise Failure(f"cannot run {command[0]} on an executor: {error.strerror};"
                      " install it there, or name it with --perf2sql") from None
    if result.returncode == EXIT_USAGE:
        raise Failure(result.stderr.strip())
    if result.returncode:
        raise BadFile(result.stderr.strip() or f"perf2sql ended with status {result.returncode}")


def convert(command: Sequence[str], timeout: float, batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        for path, content in zip(batch.column("path"), batch.column("content")):
            source = path.as_py()
            with tempfile.TemporaryDirectory(prefix="perf2sql-") as folder:
                Path(folder, "recording").write_bytes(content.as_buffer())
                try:
                    run_converter(command, timeout, folder)
                except BadFile as error:
                    yield piece(REPORT, source, 0, 0, json.dumps({"reason": str(error)}).encode())
                else:
                    yield from read_database(Path(folder, "perf.db"), source)
