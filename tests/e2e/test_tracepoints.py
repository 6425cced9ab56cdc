"""The tp_* tables, from crafted formats and from the running kernel's."""

import json
from pathlib import Path

import craft
import pytest
from craft import PerfData
from harness import REC, convert, need, run, with_tracefs, workload

EITHER_ORDER = pytest.mark.parametrize("order", ["<", ">"], ids=["little", "big"])


def one_hit(fields, layout, *values, name="demo:hit", order="<", path="perf.data"):
    data = PerfData(order)
    event = data.tracepoint(name, 7, fields)
    data.sample(10, pid=5, raw=data.payload(event, 5, layout, *values))
    return data.write(path)


@EITHER_ORDER
def test_integers_keep_their_sign_and_width(order):
    fields = [("s8 a", 8, 1, 1), ("u8 b", 9, 1, 0), ("short c", 10, 2, 1), ("int d", 12, 4, 1),
              ("unsigned int e", 16, 4, 0), ("u16 f", 20, 2, 0), ("long g", 24, 8, 1),
              ("void * h", 32, 8, 0)]
    db = convert(one_hit(fields, "bBhiIH2xqQ", -1, 255, -300, -70000, 2**32 - 1, 0xfffe, -2**63,
                         0xffffffff81000010, order=order))
    assert db.rows("SELECT a, b, c, d, e, f, g, printf('%x', h), common_pid FROM tp_demo_hit") == [
        (-1, 255, -300, -70000, 2**32 - 1, 0xfffe, -2**63, "ffffffff81000010", 5)]
    assert db.rows("SELECT e.table_name, s.time_ns FROM tp_demo_hit t JOIN samples s"
                   " ON s.id = t.sample_id JOIN events e ON e.id = s.event_id") == [
        ("tp_demo_hit", 10)]
    assert db.rows("SELECT * FROM payloads") == []


@EITHER_ORDER
def test_strings_and_arrays(order):
    fields = [("char comm[TASK_COMM_LEN]", 8, 8, 1), ("char full[4]", 16, 4, 1),
              ("__data_loc char[] path", 20, 4, 1), ("__rel_loc char[] near", 24, 4, 1),
              ("__data_loc unsigned int[] ids", 28, 4, 0), ("u8 address[4]", 32, 4, 0),
              ("short pair[2]", 36, 4, 1), ("struct triple odd", 40, 3, 0),
              ("__data_loc u64[] none", 44, 4, 0), ("char rest[]", 64, 0, 1)]
    db = convert(one_hit(
        fields, "8s4sIII4shh3sxI4s4sII5s", b"a\xffb\0junk", b"full", 4 << 16 | 48, 4 << 16 | 24,
        8 << 16 | 56, b"\x7f\0\0\1", -2, 3, b"xyz", 48, b"/a'\0", b"rel\0", 1, 2**32 - 1, b"tail\0",
        order=order))
    assert db.rows("SELECT * FROM tp_demo_hit")[0][1:11] == (
        "a\\xffb", "full", "/a'", "rel", "[1,4294967295]", b"\x7f\0\0\1", "[-2,3]", b"xyz", "[]",
        "tail")
    assert db.value("SELECT json_extract(pair, '$[0]') FROM tp_demo_hit") == -2


def test_the_ends_of_the_range_in_an_array():
    fields = [("unsigned long args[4]", 8, 32, 0)]
    db = convert(one_hit(fields, "4Q", 0, 2**63 - 1, 2**63, 2**64 - 1))
    assert json.loads(db.value("SELECT args FROM tp_demo_hit")) == [0, 2**63 - 1, -2**63, -1]


def test_awkward_field_names():
    names = ["order", "sample_id", "x", "x", "x_2", "X", "rowid"]
    fields = [(f"int {name}", 8 + 4 * i, 4, 1) for i, name in enumerate(names)]
    db = convert(one_hit(fields, "7i", *range(11, 18)))
    assert db.rows('SELECT "order", sample_id_2, x, x_3, x_2, X_4, rowid, sample_id'
                   " FROM tp_demo_hit") == [(11, 12, 13, 14, 15, 16, 17, 1)]


def test_colliding_and_hostile_table_names():
    data = PerfData()
    names = ["a_b:c", "a:b_c", "A:B_C", 'x"; DROP TABLE events; --:y']
    for number, name in enumerate(names):
        event = data.tracepoint(name, 10 + number, [("int n", 8, 4, 1)])
        data.sample(1 + number, event=event, raw=data.payload(event, 1, "i", number))
    db = convert(data.write())
    tables = db.column("SELECT table_name FROM events ORDER BY id")
    assert tables == ["tp_a_b_c", "tp_a_b_c_2", "tp_A_B_C_3", "tp_x___DROP_TABLE_events_____y"]
    assert [db.value(f"SELECT n FROM {table}") for table in tables] == [0, 1, 2, 3]


@pytest.mark.parametrize("append", [False, True])
def test_two_kernels_share_a_table(append):
    old = one_hit([("char name[4]", 8, 4, 1), ("int gone", 12, 4, 1), ("int dev", 16, 4, 1)],
                  "4sii", b"old", 1, 2, path="old.data")
    new = one_hit([("long added", 8, 8, 1), ("__data_loc char[] name", 16, 4, 1),
                   ("char dev[4]", 20, 4, 1)], "qI4s4s", 3, 4 << 16 | 24, b"sda", b"new",
                  path="new.data")
    if append:
        convert(old)
    db = convert("--append", new) if append else convert(old, new)
    assert db.column("SELECT table_name FROM events") == ["tp_demo_hit"] * 2
    assert db.rows("SELECT name, gone, added, dev, dev_2 FROM tp_demo_hit ORDER BY sample_id") == [
        ("old", 1, None, 2, None), ("new", None, 3, None, "sda")]


def test_a_table_of_the_users_is_left_alone():
    need("sqlite3")
    convert(one_hit([("int n", 8, 4, 1)], "i", 1, name="demo:other"))
    run("sqlite3", "perf.db", "CREATE TABLE tp_demo_hit (mine); INSERT INTO tp_demo_hit VALUES (9)")
    db = convert("--append", one_hit([("int n", 8, 4, 1)], "i", 2))
    assert db.rows("SELECT * FROM tp_demo_hit") == [(9,)]
    assert db.column("SELECT n FROM tp_demo_hit_2") == [2]


def test_a_print_line_from_a_newer_kernel_makes_no_noise():
    text = craft.format_text("hit", 7, [("int n", 8, 4, 1)]).replace(
        '""', '"%d", ({ typeof(REC->n) __x = __builtin_choose_expr(1, REC->n, 0); __x; })')
    db = convert("-q", one_hit(text, "i", 42))
    assert db.value("SELECT n FROM tp_demo_hit") == 42
    assert db.messages == ""


def test_fields_outside_the_payload_are_null_and_counted():
    fields = [("int n", 8, 4, 1), ("__data_loc char[] text", 12, 4, 1), ("long far", 4000, 8, 1),
              ("int wraps", 2**32 - 2, 4, 1)]
    db = convert(one_hit(fields, "iI", 1, 0xffff << 16 | 12))
    assert db.rows("SELECT n, text, far, wraps FROM tp_demo_hit") == [(1, None, None, None)]
    assert db.rows("SELECT kind, length(data) FROM payloads") == [("raw", 20)]
    assert db.rows("SELECT subject, count FROM problems WHERE kind = 'undecoded_payload'") == [
        ("demo:hit", 1)]


def test_data_past_the_declared_fields_is_kept():
    fields = [("int n", 8, 4, 1)]
    assert convert(one_hit(fields, "i4s", 1, b"pad!")).rows("SELECT * FROM payloads") == []
    db = convert(one_hit(fields, "i8s", 1, b"and more"))
    assert db.rows("SELECT n, substr(data, 13) FROM tp_demo_hit JOIN payloads USING (sample_id)"
                   ) == [(1, b"and more")]


@pytest.mark.parametrize("text", [
    "name: hit\nID: 7\nformat:\n\tfield:int;;; offset\n",
    "name: hit\nID: 7\n",
    craft.format_text("hit", 7, [("char text[4", 8, 4, 1)]),
    craft.format_text("hit", 7, [(f"int f{i}", 8, 4, 1) for i in range(300)]),
], ids=["garbled", "cut", "open bracket", "too wide"])
def test_an_unusable_format_keeps_the_bytes(text):
    db = convert(one_hit(text, "4s", b"keep"))
    assert db.value("SELECT table_name FROM events") is None
    assert db.value("SELECT substr(data, 9, 4) FROM payloads") == b"keep"
    assert "`payloads`" in db.messages


def test_a_killed_perf_leaves_no_format_and_none_is_taken_from_this_machine():
    data = PerfData()
    event = data.tracepoint("sched:sched_switch", 7, [("int n", 8, 4, 1)])
    data.sample(1, raw=data.payload(event, 1, "i", 1))
    db = convert(data.write(killed=True))
    assert db.column("SELECT name FROM sqlite_master WHERE name GLOB 'tp_*'") == []
    assert db.value("SELECT count FROM problems WHERE kind = 'undecoded_payload'") == 1
    assert db.value("SELECT count(*) FROM payloads") == 1


@pytest.mark.parametrize("recorder", ["rec", "perf"])
def test_live_fields(recorder):
    if recorder == "perf":
        need("perf")
    program = workload("syscalls.c")
    command = [REC] if recorder == "rec" else ["perf", "record"]
    run(*with_tracefs(*command, "-o", "out", "-e", "syscalls:sys_enter_write", "-e",
                      "sched:sched_process_exec", "-e", "raw_syscalls:sys_enter", program, 20))
    db = convert("out")
    assert db.rows("SELECT fd, count FROM tp_syscalls_sys_enter_write ORDER BY sample_id") == [
        (77, size) for size in range(1, 21)]
    assert db.column("SELECT filename FROM tp_sched_sched_process_exec") == [str(program)]
    arguments = db.column("SELECT args FROM tp_raw_syscalls_sys_enter WHERE id ="
                          " (SELECT __syscall_nr FROM tp_syscalls_sys_enter_write)")
    assert [json.loads(text)[2] for text in arguments] == list(range(1, 21))


@pytest.mark.slow
def test_every_format_of_the_running_kernel_gives_a_table():
    listing = run(*with_tracefs("sh", "-c",
                                "cd /sys/kernel/tracing/events && grep -H '' */*/format"))
    formats = {}
    for line in listing.stdout.splitlines():
        path, text = line.split(":", 1)
        formats.setdefault(":".join(Path(path).parts[:2]), []).append(text)
    data = PerfData()
    for name, lines in formats.items():
        data.tracepoint(name, int(lines[1].split()[1]), "\n".join(lines) + "\n")
    db = convert("-q", data.write())
    assert db.messages == ""
    widths = dict(db.rows("SELECT name, (SELECT count(*) FROM pragma_table_info(table_name))"
                          " FROM events"))
    assert widths == {name: sum(line.startswith("\tfield:") for line in lines)
                      for name, lines in formats.items()}
