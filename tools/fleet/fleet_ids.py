"""Reads a converted database with ids that come from content, so that they agree between hosts."""

import hashlib
import sqlite3

from fleet_tables import columns_of

# Code and stacks get a hash of their content for an id. These are their tables, each with the
# columns that refer to it. Other ids are offsets from their recording's.
SHARED = {
    "modules": ["module_id"],
    "functions": ["function_id", "caller_id", "callee_id"],
    "stacks": ["stack_id"],
}
SHARED_BY_COLUMN = {column: table for table, columns in SHARED.items() for column in columns}


def content_id(*content: object) -> int:
    """A hash of 63 bits, of integers, text and None."""
    digest = hashlib.blake2b(ascii(content).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big") >> 1


def recording_id(fingerprint: str) -> int:
    """It has 62 bits, which leaves room for the ids that are offsets from it."""
    return content_id(fingerprint) >> 1


def store_ids(db: sqlite3.Connection, table: str, ids: dict[int, int]) -> None:
    db.execute(f"CREATE TEMP TABLE {table}_ids (local INTEGER PRIMARY KEY, content INTEGER)")
    db.executemany(f"INSERT INTO {table}_ids VALUES (?, ?)", ids.items())


def hash_shared_tables(db: sqlite3.Connection) -> None:
    """Fill a temporary table TABLE_ids for each shared table.

    A binary is known by its build id wherever it is installed, and by its path if it has none.
    """
    modules = {local: content_id(identity) for local, identity in db.execute(
        "SELECT id, coalesce(build_id, path, name) FROM modules")}
    functions = {local: content_id(modules.get(module), *rest) for local, module, *rest in
                 db.execute("SELECT id, module_id, name, linkage_name, address, file"
                            " FROM functions")}
    frames = {local: content_id(functions.get(function), *rest, *filter(None, [tier]))
              for local, function, *rest, tier in
              db.execute("SELECT id, function_id, address, line, inlined, tier FROM frames")}
    nodes: dict[int, int] = {}
    for local, parent, frame, gap in db.execute(
            "SELECT id, parent_id, frame_id, gap FROM stack_nodes ORDER BY id"):
        node = content_id(nodes.get(parent), frames.get(frame))
        nodes[local] = content_id(node, "gap") if gap else node
    stacks = {local: content_id(nodes.get(node), status) for local, node, status in db.execute(
        "SELECT id, node_id, status FROM stacks")}

    store_ids(db, "modules", modules)
    store_ids(db, "functions", functions)
    store_ids(db, "stacks", stacks)


def list_used(db: sqlite3.Connection, local: int) -> None:
    """Fill TABLE_used with the shared rows of one recording, one for each id from content."""
    wanted = {
        "stacks": " UNION ".join(f"SELECT stack_id FROM {table} WHERE recording_id = {local}"
                                 for table in ("samples", "off_cpu", "syscalls")),
        "functions": "SELECT id FROM functions",
        "modules": "SELECT id FROM modules",
    }
    for table, query in wanted.items():
        db.execute(f"DROP TABLE IF EXISTS temp.{table}_used")
        db.execute(f"CREATE TEMP TABLE {table}_used AS SELECT min(local) AS local"
                   f" FROM {table}_ids WHERE local IN ({query}) GROUP BY content")


def query_for(table: str) -> str:
    """The table's rows for recording :local, whose new id is :recording."""
    def expression(column: str, kind: str) -> str:
        shared = table if column == "id" and table in SHARED else SHARED_BY_COLUMN.get(column)
        if column == "recording_id" or (table, column) == ("recordings", "id"):
            return ":recording"
        if (table, column) == ("recordings", "path"):
            return ":source"
        if shared:
            return f"(SELECT content FROM {shared}_ids WHERE local = t.{column})"
        if not kind and (column == "id" or column.endswith("_id")):
            return f":recording + t.{column}"
        return f't."{column}"'

    if table in SHARED:
        condition = f"t.id IN (SELECT local FROM {table}_used)"
    elif table.startswith("stack_"):
        condition = "t.stack_id IN (SELECT local FROM stacks_used)"
    else:
        condition = "t.id = :local" if table == "recordings" else "t.recording_id = :local"
    expressions = ", ".join(expression(*column) for column in columns_of(table))
    return f"SELECT {expressions} FROM {table} t WHERE {condition}"
