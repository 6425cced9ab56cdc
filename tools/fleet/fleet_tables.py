"""The Parquet tables: their columns, and where a recording's rows go."""

from typing import NamedTuple, Optional

MOST_HOST_BYTES = 240

# The columns of each table, in the order of publishing. A column is an integer unless it says
# otherwise. Every table also gets recording_id.
TABLES = {
    "labels": "key:text value:text",
    "facts": "key:text value:text",
    "events": "id name:text base_name:text pmu:text type config sample_type leader_id"
              " group_name:text cgroup:text unit:text scale:real samples period",
    "processes": "id pid parent_id comm:text start_ns end_ns",
    "threads": "id process_id pid tid comm:text start_ns end_ns",
    "modules": "id name:text path:text build_id:text symbol_status:text symbol_source:text"
               " kind:text",
    "functions": "id module_id name:text linkage_name:text address size file:text inferred"
                 " ambiguous",
    "stacks": "id status:text depth",
    "stack_frames": "stack_id depth function_id function:text module:text address file:text line"
                    " inlined gap tier:text",
    "stack_functions": "stack_id function_id function:text module:text",
    "samples": "id event_id event:text time_ns cpu thread_id pid tid comm:text period ip mode:text"
               " function_id function:text module:text file:text line symbol:text stack_id addr"
               " hw_weight cgroup:text tier:text",
    "profile": "event_id event:text function_id function:text module:text self_samples"
               " total_samples self_period total_period self_percent:real total_percent:real",
    "calls": "event_id event:text caller_id caller:text callee_id callee:text samples period",
    "off_cpu": "thread_id pid tid comm:text start_ns duration_ns preempted stack_id sample_id"
               " cpu next_tid status:text",
    "syscalls": "thread_id pid tid comm:text number name:text start_ns duration_ns result"
                " error:text stack_id sample_id exit_sample_id",
    "counts": "event_id event:text cgroup:text time_ns interval_ns cpu tid value enabled_ns"
              " running_ns estimate",
    "losses": "event_id time_ns cpu kind:text count duration_ns",
    "problems": "kind:text subject:text count message:text",
    "recordings": "id path:text format:text status:text hostname:text kernel:text arch:text"
                  " command:text started_at:text start_ns end_ns fingerprint:text size",
}

SPARK_TYPES = {"": "long", "text": "string", "real": "double"}


class Recording(NamedTuple):
    """One copy of a recording. Of two copies with one id, the one of higher rank is kept."""

    id: int
    source: str
    status: str
    size: int
    started_at: Optional[str]
    hostname: Optional[str]

    def rank(self) -> tuple[bool, int]:
        return self.status == "complete", self.size

    def location(self) -> str:
        """Its file's path under a table's folder."""
        day = (self.started_at or "1970-01-01")[:10]
        host = "".join(f"%{ord(c):02X}" if c.isascii() and not (c.isalnum() or c in "-._") else c
                       for c in self.hostname or "unknown")
        host = host.encode()[:MOST_HOST_BYTES].decode(errors="ignore")
        return f"day={day}/host={host}/{self.id:016x}.parquet"


def columns_of(table: str) -> list[tuple[str, str]]:
    words = ["recording_id", *TABLES[table].split()]
    return [(name, kind) for name, _, kind in (word.partition(":") for word in words)]


def spark_schema(table: str) -> str:
    return ", ".join(f"`{name}` {SPARK_TYPES[kind]}" for name, kind in columns_of(table))
