"""Frame-pointer chains and branch records name no caller that did not make the call."""

import random
import re
from pathlib import Path

import pytest

import binaries
import craft
from binaries import frames, holds, odd_frames, real_stacks, share, stacks, statuses, whole_share
from harness import convert, need_uprobes, profile, run, workload, x86_only

FP = ["-e", "cpu-clock:u", "--call-graph", "fp"]
NO_FRAME_POINTERS = "-fomit-frame-pointer"
PERF_TYPE_TRACEPOINT = 2
BRANCH_CALL_STACK = 1 << 11
ARM64_LINK_REGISTER = 1 << 30
PROBE_PAGE, DATA_PAGE = 0x7fffffffe000, 0x10000000
ARCHES = ["x86_64", "aarch64"]


def problems(db, kind):
    return db.rows("SELECT subject, count FROM problems WHERE kind = ? ORDER BY 1", kind)


def calls(db):
    return set(db.rows("SELECT caller, callee FROM calls"))


@pytest.mark.parametrize("flags", [[], ["-static"]])
@pytest.mark.parametrize("kind, expected", [
    ("big", ["hot", "big", "main"]), ("realigned", ["hot", "realigned", "main"]),
    ("thread", ["hot", "worker"])])
def test_a_chain_that_comes_to_where_its_thread_began_is_complete(kind, expected, flags):
    db = profile(*FP, *stacks(kind, *flags))
    assert share(real_stacks(db), lambda stack: stack[:len(expected)] == expected) >= 0.9
    assert whole_share(db) >= 0.9
    assert "frame" not in db.messages


@pytest.mark.parametrize("kind, has_library", [("big", True), ("thread", True), ("big", False)])
def test_that_needs_no_names_in_the_c_library(kind, has_library):
    program, _ = command = stacks(kind)
    profile(*FP, *command)
    library = Path(re.search(r"libc.so.6 => (\S+)", run("ldd", program).stdout)[1]).resolve()
    for path in [program, library][:1 + has_library]:
        binaries.copy(path, f"root{path}")
    assert whole_share(convert("perf.rec", "--symfs", "root")) >= 0.9


def test_a_chain_ends_at_code_without_frame_pointers_and_says_what_to_do():
    db = profile(*FP, workload("symbols/leaf.c", NO_FRAME_POINTERS))
    assert share(statuses(db), lambda status: status != "complete") >= 0.95
    assert not db.rows("SELECT * FROM stack_frames WHERE depth AND module IS NULL")
    assert not {call for call in calls(db) if call[1] == "leaf"}
    assert db.messages.count("--call-graph pruned") == 1


def test_a_leaf_without_a_frame_has_a_gap_and_a_remedy_that_works():
    program = workload("symbols/leaf.c", "-momit-leaf-frame-pointer")
    db = profile(*FP, program)
    assert share(real_stacks(db), lambda stack: stack[:3] == ["leaf", "[gap]", "outer"]) >= 0.9
    assert share(statuses(db), lambda status: status == "gap") >= 0.9
    assert ("outer", "leaf") not in calls(db) and ("main", "outer") in calls(db)
    assert [subject for subject, _ in problems(db, "skipped_callers")] == ["leaf"]
    db = profile("-e", "cpu-clock:u", *re.search(r"--call-graph \w+", db.messages)[0].split(),
                 program)
    assert share(real_stacks(db), lambda stack: stack[:3] == ["leaf", "framed", "outer"]) >= 0.9
    assert not problems(db, "skipped_callers")


@x86_only
@pytest.mark.parametrize("kind", ["frameless", "ruleless", "by_register"])
def test_a_caller_without_a_frame_has_a_gap(kind):
    db = profile(*FP, *odd_frames(kind))
    assert share(real_stacks(db), lambda stack: stack[:4] == ["hot", kind, "[gap]", "main"]) >= 0.9


@x86_only
def test_a_register_in_other_use_does_not_lead_to_an_old_frame():
    db = profile(*FP, *odd_frames("misleading"))
    assert share(real_stacks(db), lambda stack: stack == ["hot", "misleading"]) >= 0.9
    assert share(statuses(db), lambda status: status == "no_frame_pointer") >= 0.9
    raw = convert("perf.rec", "--raw-chains")
    assert share(real_stacks(raw), lambda stack: stack[:3] == ["hot", "misleading", "decoy"]) >= 0.9


def test_a_signal_handler_is_not_called_by_the_caller_of_what_it_interrupted():
    db = profile(*FP, *stacks("timer"))
    assert share(real_stacks(db), lambda stack: holds(stack, "handler", "[gap]", "main")) >= 0.9


def test_a_chain_at_the_kernels_limit_says_so():
    db = profile("-e", "cpu-clock:u", "--call-graph", "fp,20", *stacks("deep"))
    assert share(statuses(db), lambda status: status == "too_deep") >= 0.9
    assert [subject for subject, _ in problems(db, "cut_stacks")] == ["max_stack"]


class Leaf:
    """leaf.c's addresses, by function: its instructions, the call of it, and that call's end."""

    def __init__(self, arch="x86_64"):
        self.arch, objdump = arch, f"{arch}-linux-gnu-objdump"
        self.program = workload("symbols/leaf.c", "-no-pie", compiler=f"{arch}-linux-gnu-gcc")
        self.at = binaries.instructions(self.program, objdump)
        found = re.findall(r"(\w+):\s+(?:call|bl)\s+\w+ <(\w+)>.*\n +(\w+):",
                           run(objdump, "-d", "--no-show-raw-insn", self.program).stdout)
        self.call = {callee: int(address, 16) for address, callee, _ in found}
        self.after = {callee: int(address, 16) for _, callee, address in found}

    def convert(self, samples, *options, data=None, fields=0, **attr):
        """A sample is a user chain, or the keywords of craft's sample()."""
        data = data or craft.PerfData(arch=self.arch)
        data.event("cycles", craft.CALLCHAIN | fields, **attr)
        data.comm(1, binaries.PID, "leaf")
        binaries.map_program(data, self.program, base=0)
        data.mmap(2, binaries.PID, PROBE_PAGE, 4096, "[uprobes]")
        data.mmap(2, binaries.PID, DATA_PAGE, 4096, str(self.program), prot=3, misc=0x2002)
        for time, sample in enumerate(samples, 10):
            values = dict(sample) if isinstance(sample, dict) else {"chain": sample}
            chain = values.pop("chain")
            values.setdefault("callchain", [craft.CONTEXT_USER, *chain])
            data.sample(time, binaries.PID, values.pop("ip", chain[0]), **values)
        return convert(data.write(), *options)


@pytest.mark.parametrize("junk", [0x1234, DATA_PAGE + 8, 2**63 + 5, craft.CONTEXT_KERNEL])
def test_a_chain_ends_at_its_first_caller_that_is_not_code(junk):
    leaf = Leaf()
    chain = [leaf.after["leaf"], leaf.after["framed"], junk, leaf.after["outer"]]
    db = leaf.convert([chain])
    assert (real_stacks(db), statuses(db)) == ([["framed", "outer"]], ["bad_frame"])


@pytest.mark.parametrize("path", ["//anon", "/nowhere/libgone.so"])
def test_code_without_rules_has_a_gap_if_its_return_address_may_be_on_top(path):
    leaf, data, code, sp, fp = Leaf(), craft.PerfData(), 0x900000, 0x7000, 0x7020
    outer = leaf.after["framed"]
    data.event("cycles", craft.CALLCHAIN | craft.REGS_USER | craft.STACK_USER,
               sample_regs_user=7 << 6, sample_stack_user=8192)
    binaries.map_program(data, leaf.program, base=0)
    data.mmap(2, binaries.PID, code, 4096, path)
    # Nothing; a caller; one under a pushed frame pointer; and an old call of another function.
    for top in {}, {0: code + 99}, {0: fp, 8: code + 99}, {0: leaf.after["leaf"]}:
        data.sample(9, binaries.PID, code + 1, callchain=[craft.CONTEXT_USER, code + 1, code + 50,
                                                          outer],
                    regs_user=[fp, sp, code + 1], stack=craft.Pruned(top | {40: code + 50}, 64))
    assert [stack[1] == "[gap]" for stack in real_stacks(convert(data.write()))] == [
        False, True, True, False]


def test_an_address_in_no_mapping_has_a_gap():
    """A loss or damage took its mapping, so nothing shows that it had a frame."""
    leaf = Leaf()
    db = leaf.convert([[0x900000, leaf.after["framed"], leaf.after["outer"]]])
    assert real_stacks(db) == [[None, "[gap]", "outer", "main"]]


@pytest.mark.parametrize("arch", ARCHES)
def test_what_is_learnt_from_earlier_chains_changes_no_stack(arch):
    """Samples that have more than a chain, such as an address, take no shortcuts."""
    leaf, rng = Leaf(arch), random.Random(1)
    plain = [leaf.after["leaf"], leaf.after["framed"]]
    odd = [leaf.after["outer"], leaf.at["outer"][1], PROBE_PAGE, DATA_PAGE, 0, craft.CONTEXT_KERNEL]
    chains = [[rng.choice(leaf.at["framed"]),
               *(rng.choice(odd if rng.random() < 0.03 else plain)
                 for _ in range(rng.randrange(12))), *rng.choices(odd, k=rng.randrange(3))]
              for _ in range(8000)]
    questions = ("SELECT stack_id, frame_id FROM samples ORDER BY id", "SELECT * FROM stack_nodes",
                 "SELECT * FROM stacks", "SELECT kind, subject, count FROM problems")
    quick, slow = ([db.rows(question) for question in questions]
                   for db in (leaf.convert(chains, "-j1", fields=fields, sample_max_stack=10)
                              for fields in (0, craft.ADDR)))
    assert len(slow[2]) > 2000 and quick == slow


def test_raw_chains_are_as_the_kernel_gave_them():
    leaf = Leaf()
    db = leaf.convert([[leaf.at["leaf"][2], leaf.after["framed"], 0x1234, leaf.after["outer"]]],
                      "--raw-chains")
    assert (real_stacks(db), statuses(db)) == ([["leaf", "outer", None, "main"]], [None])


@pytest.mark.parametrize("emptied", [0, craft.REGS_USER | craft.STACK_USER])
def test_the_chains_of_a_recorder_that_unwinds_are_left_alone(emptied):
    leaf = Leaf()
    db = leaf.convert([[leaf.at["leaf"][2], leaf.after["leaf"]]], fields=emptied,
                      exclude_callchain_user=1)
    assert real_stacks(db) == [["leaf", "framed"]]


@pytest.mark.parametrize("arch", ARCHES)
def test_after_a_gap_only_a_return_address_is_a_frame(arch):
    leaf = Leaf(arch)
    db = leaf.convert([[leaf.at["leaf"][2], caller]
                       for caller in (leaf.after["framed"], leaf.at["outer"][2])])
    assert real_stacks(db) == [["leaf", "[gap]", "outer"], ["leaf"]]


@pytest.mark.parametrize("arch", ARCHES)
def test_each_instruction_of_a_function_has_its_caller_or_a_gap(arch):
    leaf = Leaf(arch)
    db = leaf.convert([[ip, leaf.after["framed"]] for ip in leaf.at["framed"]])
    gaps = [stack[1] == "[gap]" for stack in real_stacks(db)]
    assert gaps[:2] == [True, True] and gaps[-1]
    assert not gaps[leaf.at["framed"].index(leaf.call["leaf"])]


@pytest.mark.parametrize("samples, counted, printed", [
    (20, True, True), (19, True, False), (9, False, False)])
def test_gaps_are_counted_and_printed_if_many(samples, counted, printed):
    leaf = Leaf()
    callers = [leaf.after["framed"], leaf.after["outer"], leaf.at["_start"][-1]]
    ips = samples * [leaf.at["leaf"][2]] + (200 - samples) * [leaf.after["leaf"]]
    db = leaf.convert([[ip, *callers] for ip in ips])
    assert problems(db, "skipped_callers") == ([("leaf", samples)] if counted else [])
    assert ("have a gap" in db.messages) == printed


def test_on_arm64_the_link_register_has_the_caller_of_a_function_that_has_not_saved_it():
    leaf = Leaf("aarch64")
    signature = 0x2a << 48
    db = leaf.convert([
        {"chain": [leaf.at["leaf"][2], leaf.after["framed"]], "regs_user": [leaf.after["leaf"]]},
        {"chain": [leaf.at["framed"][1], leaf.after["outer"]],
         "regs_user": [leaf.after["framed"] | signature]},
        {"chain": [leaf.after["leaf"], leaf.after["framed"]], "regs_user": [leaf.after["leaf"]]},
    ], fields=craft.REGS_USER, sample_regs_user=ARM64_LINK_REGISTER)
    assert real_stacks(db) == [["leaf", "framed", "outer"], ["framed", "outer", "main"],
                               ["framed", "outer"]]


@pytest.mark.parametrize("function, caller", [("leaf", "framed"), ("framed", "outer")])
def test_a_uprobe_at_an_entry_has_its_caller_or_a_gap(function, caller):
    need_uprobes()
    program = binaries.copy(workload("symbols/leaf.c"), "app")
    db = profile("--call-graph", "fp", "-e", f"uprobe:{program}:{function}", program, 10)
    assert {stack[1] for stack in real_stacks(db)} in ({caller}, {"[gap]"})


@pytest.mark.parametrize("kernel, gap", [("5.15.0", True), ("6.9.12", True), ("6.12.0-1", False)])
def test_older_kernels_skip_the_caller_at_any_entry(kernel, gap):
    leaf = Leaf()
    db = leaf.convert([[leaf.at["framed"][0], leaf.after["framed"]]],
                      data=craft.PerfData(kernel=kernel), type=PERF_TYPE_TRACEPOINT)
    assert ("[gap]" in real_stacks(db)[0]) == gap


def test_an_older_kernels_chain_has_a_gap_at_a_uretprobe():
    leaf = Leaf()
    db = leaf.convert(10 * [[leaf.after["leaf"], PROBE_PAGE, leaf.after["outer"]]])
    assert real_stacks(db)[0] == ["framed", "[gap]", "main"]
    assert problems(db, "cut_stacks") == [("uretprobe", 10)]
    assert not problems(db, "no_frame_pointers")


def test_a_precise_address_is_joined_only_to_its_own_callers():
    leaf = Leaf()
    at, call, after = leaf.at, leaf.call, leaf.after
    in_kernel = [craft.CONTEXT_KERNEL, 0xffffffff81000000, craft.CONTEXT_USER]
    db = leaf.convert([
        {"ip": call["leaf"], "chain": [after["leaf"], after["framed"]]},
        {"ip": call["leaf"], "chain": [at["leaf"][0], after["framed"]]},
        {"ip": at["leaf"][-1], "chain": [after["leaf"], after["framed"]]},
        {"chain": [call["leaf"]], "callchain": [*in_kernel, after["leaf"], after["framed"]]},
        {"ip": at["_start"][0], "chain": [after["leaf"], after["framed"]]},
    ], precise_ip=2)
    assert real_stacks(db) == [
        ["framed", "outer"], ["framed", "outer"], ["leaf", "framed", "outer"], ["framed", "outer"],
        ["_start", "[gap]", "framed", "outer"]]


def test_branch_records_of_calls_are_the_stack():
    leaf = Leaf()
    branches = [(leaf.call[name], leaf.at[name][0]) for name in ("leaf", "framed", "outer")]
    start = (leaf.at["_start"][-2], leaf.at["main"][0])
    ip, kernel = leaf.at["leaf"][2], 0xffffffff81000000
    samples = [
        {"chain": [ip, 0x1234], "branches": [*branches, start]},
        {"chain": [ip], "branches": branches[:2]},
        {"chain": [kernel], "callchain": [craft.CONTEXT_KERNEL, kernel, craft.CONTEXT_USER, ip],
         "branches": branches[:1]},
    ]
    db = leaf.convert(samples, fields=craft.BRANCH_STACK, branch_sample_type=BRANCH_CALL_STACK)
    assert real_stacks(db) == [["leaf", "framed", "outer", "main", "_start"],
                               ["leaf", "framed", "outer"], [None, "leaf", "framed"]]
    assert statuses(db) == ["complete", "branches_cut", "branches_cut"]
    assert db.value("SELECT count(*) FROM branches") == 7
    db = leaf.convert(samples[1:2], fields=craft.BRANCH_STACK, branch_sample_type=8)
    assert frames(db) == [["leaf"]]
