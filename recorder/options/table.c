/* Every option of rec, with the code that takes its value. */
#include "recorder/options/table.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libformat/base/clock.h"
#include "recorder/options/sampling.h"

#define MAX_RING_BYTES (1ULL << 32)
#define MAX_COMPRESSION_LEVEL 22

#define HANDLER(name) CLI_HANDLER(struct rec_options, name)

HANDLER(clear_flag)
{
	*(bool *)field = false;
	return 0;
}

/* For an option of perf's that asks for what rec always does. */
HANDLER(already_so)
{
	return 0;
}

HANDLER(set_count)
{
	return parse_in_range(text, 1, INT64_MAX, field, err);
}

HANDLER(set_milliseconds)
{
	return parse_in_range(text, 1, INT_MAX, field, err);
}

HANDLER(set_bytes)
{
	return parse_size(text, 1, field, err);
}

HANDLER(set_timeout)
{
	if (parse_in_range(text, 1, INT_MAX, &options->duration_ns, err))
		return -1;
	options->duration_ns *= MILLISECOND;
	return 0;
}

HANDLER(set_registers)
{
	return value_registers(text, field, err);
}

/* The parser has made room for as many of these as there are arguments. */
static int add_event_option(struct rec_options *options, enum event_option_kind kind,
			    const char *text)
{
	options->events[options->event_count++] = (struct event_option){ kind, text };
	return 0;
}

HANDLER(add_events)
{
	return add_event_option(options, EVENT_OPTION_EVENTS, text);
}

HANDLER(add_pfm_events)
{
	return add_event_option(options, EVENT_OPTION_PFM_EVENTS, text);
}

HANDLER(add_filter)
{
	return add_event_option(options, EVENT_OPTION_FILTER, text);
}

HANDLER(add_exclude_perf)
{
	return add_event_option(options, EVENT_OPTION_EXCLUDE_PERF, NULL);
}

HANDLER(add_cgroups)
{
	options->has_cgroups = true;
	return add_event_option(options, EVENT_OPTION_CGROUPS, text);
}

static int add_pid(struct pid_set *pids, pid_t pid, struct prec_error *err)
{
	for (size_t i = 0; i < pids->count; i++) {
		if (pids->items[i] == pid)
			return 0;
	}
	return pid_set_add(pids, pid, err);
}

HANDLER(add_pids)
{
	char item[32];
	uint64_t pid;

	while (text) {
		if (parse_next_item(&text, item, sizeof(item), err) ||
		    parse_in_range(item, 1, INT_MAX, &pid, err) || add_pid(field, (pid_t)pid, err))
			return -1;
	}
	return 0;
}

HANDLER(set_delay)
{
	uint64_t ms;

	if (strcmp(text, "-1") == 0) {
		options->delay_ms = DELAY_UNTIL_ENABLED;
		return 0;
	}
	if (parse_in_range(text, 0, INT_MAX, &ms, err))
		return strchr(text, '-')
			       ? advise(err,
					"for ranges of time, use --duration, or -D -1 with --control")
			       : -1;
	options->delay_ms = (int64_t)ms;
	return 0;
}

HANDLER(set_frequency)
{
	if (strcmp(text, "max") != 0)
		return parse_in_range(text, 1, INT_MAX, &options->frequency, err);
	options->frequency = UINT64_MAX;
	return 0;
}

HANDLER(set_call_graph)
{
	return value_call_graph(text, &options->call_graph, err);
}

HANDLER(enable_call_graph)
{
	if (options->call_graph.mode == CALL_GRAPH_NONE)
		options->call_graph.mode = CALL_GRAPH_DEFAULT;
	return 0;
}

HANDLER(set_branch_filter)
{
	if (options->branch_sample_type)
		return refuse(err, "a branch filter has already been given");
	return value_branch_filter(text ? text : "any", &options->branch_sample_type, err);
}

HANDLER(set_clock)
{
	options->has_clock = true;
	return value_clock(text, &options->clockid, err);
}

static int parse_ring_bytes(const char *text, uint64_t unit, uint64_t *bytes,
			    struct prec_error *err)
{
	if (parse_size(text, unit, bytes, err))
		return -1;
	return *bytes > MAX_RING_BYTES
		       ? refuse(err, "a ring holds at most %llu GiB", MAX_RING_BYTES >> 30)
		       : 0;
}

static int parse_ring_pages(const char *text, uint64_t *pages, struct prec_error *err)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), bytes;

	if (parse_ring_bytes(text, page, &bytes, err))
		return -1;
	for (*pages = 1; *pages * page < bytes;)
		*pages *= 2;
	return 0;
}

HANDLER(set_ring_sizes)
{
	char first[64];

	if (parse_next_item(&text, first, sizeof(first), err) ||
	    ((*first || !text) && parse_ring_pages(first, &options->ring_pages, err)))
		return -1;
	return text ? parse_ring_pages(text, &options->aux_pages, err) : 0;
}

HANDLER(set_snapshot)
{
	options->snapshot = true;
	if (text && *text == 'e') {
		options->snapshot_at_exit = true;
		text++;
	}
	return text && *text ? parse_ring_bytes(text, 1, &options->snapshot_bytes, err) : 0;
}

HANDLER(set_compression)
{
	uint64_t level = 1;

	if (text && parse_in_range(text, 0, MAX_COMPRESSION_LEVEL, &level, err))
		return -1;
	options->compression_level = (int)level;
	return 0;
}

HANDLER(set_priority)
{
	uint64_t priority;

	if (parse_in_range(text, 1, 99, &priority, err))
		return -1;
	options->realtime_priority = (int)priority;
	return 0;
}

/* The suffix tells a size from a time by its case: 5M is megabytes, and 5m minutes. */
static int add_switch_trigger(struct rec_options *options, const char *text, struct prec_error *err)
{
	const char *suffix = text + strspn(text, "0123456789.");

	if (strcmp(text, "signal") == 0)
		return 0;
	if (*suffix && strchr("BKMG", *suffix))
		return parse_size(text, 1, &options->switch_output_bytes, err);
	if (*suffix && strchr("smhd", *suffix))
		return parse_duration(text, &options->switch_output_ns, err);
	return refuse(err, "'%s' is not 'signal', a size such as 100M, or a time such as 30s",
		      text);
}

HANDLER(set_switch_output)
{
	char item[32];

	options->switch_output = true;
	while (text) {
		if (parse_next_item(&text, item, sizeof(item), err) ||
		    add_switch_trigger(options, item, err))
			return -1;
	}
	return 0;
}

static int take_control_fifo(const char **list, char **path, struct prec_error *err)
{
	char item[PATH_MAX];

	if (parse_next_item(list, item, sizeof(item), err))
		return -1;
	if (!*item)
		return refuse(err, "a FIFO's name is missing");
	*path = strdup(item);
	return *path ? 0 : prec_fail_memory(err);
}

static int take_control_fd(const char **list, int *fd, struct prec_error *err)
{
	uint64_t number;
	char item[32];

	if (parse_next_item(list, item, sizeof(item), err) ||
	    parse_in_range(item, 0, INT_MAX, &number, err))
		return -1;
	*fd = (int)number;
	return 0;
}

HANDLER(set_control)
{
	const char *list = text;

	if (options_have_control(options))
		return refuse(err, "it has already been given");
	if (prec_starts_with(text, "fifo:")) {
		list += 5;
		if (take_control_fifo(&list, &options->control_fifo, err) ||
		    (list && take_control_fifo(&list, &options->ack_fifo, err)))
			return -1;
	} else if (prec_starts_with(text, "fd:")) {
		list += 3;
		if (take_control_fd(&list, &options->control_fd, err) ||
		    (list && take_control_fd(&list, &options->ack_fd, err)))
			return -1;
	}
	return list ? refuse(err, "'%s' is not fifo:CONTROL[,ACK] or fd:CONTROL[,ACK]", text) : 0;
}

HANDLER(add_detail)
{
	options->detail++;
	return 0;
}

HANDLER(set_list)
{
	options->list = true;
	options->list_pattern = text;
	return 0;
}

#define FIELD(handler, member) handler, offsetof(struct rec_options, member)
#define FLAG(member) FIELD(cli_set_flag, member)
#define CALL(handler) handler, 0

/* clang-format off */
static const struct cli_option option_table[] = {
	CLI_HEADING("Events"),
	{ 'e', "event", "EVENTS", ALWAYS,
	  "events in perf's syntax (default: cycles, or else cpu-clock)", CALL(add_events) },
	{ 0, "pfm-events", "EVENTS", ALWAYS,
	  "events by their vendor's names, through libpfm4", CALL(add_pfm_events) },
	{ 0, "filter", "EXPRESSION", ALWAYS,
	  "limit the preceding tracepoints by fields, or a hardware trace by address", CALL(add_filter) },
	{ 0, "exclude-perf", NULL, ALWAYS,
	  "leave out rec's own hits of the preceding tracepoints", CALL(add_exclude_perf) },
	{ 0, "group", NULL, ALWAYS, "make one group of all events", FLAG(group) },
	{ 0, "all-user", NULL, ALWAYS, "limit all events to user space", FLAG(all_user) },
	{ 0, "all-kernel", NULL, ALWAYS, "limit all events to the kernel", FLAG(all_kernel) },
	{ 'F', "freq", "HZ", WHEN_SAMPLING,
	  "samples a second, or 'max' (default: 999)", CALL(set_frequency) },
	{ 'c', "count", "N", WHEN_SAMPLING, "sample every Nth event", FIELD(set_count, period) },
	{ 0, "strict-freq", NULL, WHEN_SAMPLING,
	  "fail, and do not slow down, above the kernel's top rate", FLAG(strict_frequency) },
	{ 0, "off-cpu", NULL, WHEN_SAMPLING,
	  "also record where and how long threads wait", FLAG(off_cpu) },
	{ 0, "trace", "WHAT", WHEN_SAMPLING,
	  "also record each call of [BINARY:]FUNC, or each EVENT..EVENT", FIELD(cli_add_word, traces) },
	{ 0, "locks", NULL, WHEN_SAMPLING,
	  "also record waits for locks, and who released them", FLAG(locks) },
	{ 0, "syscalls", NULL, WHEN_SAMPLING,
	  "also record system calls, with their files and sockets", FLAG(syscalls) },
	{ 0, "argv", NULL, WHEN_SAMPLING,
	  "also record command lines, which can hold secrets", FLAG(argv) },

	CLI_HEADING("Targets (default: COMMAND and its children)"),
	{ 'p', "pid", "PIDS", ALWAYS, "processes and their children", FIELD(add_pids, pids) },
	{ 't', "tid", "TIDS", ALWAYS, "running threads", FIELD(add_pids, tids) },
	{ 'u', "uid", "USER", ALWAYS, "all processes of a user", FIELD(cli_set_text, user) },
	{ 'a', "all-cpus", NULL, ALWAYS, "the whole machine", FLAG(all_cpus) },
	{ 'C', "cpu", "CPUS", ALWAYS, "these CPUs, such as 0,2-3", FIELD(cli_set_text, cpus) },
	{ 'G', "cgroup", "CGROUPS", ALWAYS,
	  "one cgroup for all events, or one for each", CALL(add_cgroups) },
	{ 'i', "no-inherit", NULL, ALWAYS,
	  "do not follow children and new threads", FLAG(no_inherit) },
	{ 0, "per-thread", NULL, ALWAYS,
	  "a ring, or with --stat a line, for each thread", FLAG(per_thread) },
	{ 'D', "delay", "MS", ALWAYS,
	  "start after this long; -1 waits for --control", CALL(set_delay) },
	{ 0, "duration", "SECONDS", ALWAYS,
	  "stop after this long", FIELD(cli_set_duration, duration_ns) },

	CLI_HEADING("What samples hold"),
	{ 0, "call-graph", "MODE", WHEN_SAMPLING,
	  "pruned[,BYTES] (the default), fp[,DEPTH][,defer], dwarf[,BYTES], lbr or none",
	  CALL(set_call_graph) },
	{ 'g', NULL, NULL, WHEN_SAMPLING, "call chains, as by default", CALL(enable_call_graph) },
	{ 0, "user-callchains", NULL, WHEN_SAMPLING,
	  "only the user's part of call chains", FLAG(user_callchains) },
	{ 0, "kernel-callchains", NULL, WHEN_SAMPLING,
	  "only the kernel's part of call chains", FLAG(kernel_callchains) },
	{ 'd', "data", NULL, WHEN_SAMPLING, "data addresses and their sources", FLAG(data) },
	{ 0, "phys-data", NULL, WHEN_SAMPLING, "physical data addresses", FLAG(phys_data) },
	{ 0, "data-page-size", NULL, WHEN_SAMPLING,
	  "the size of the data's page", FLAG(data_page_size) },
	{ 0, "code-page-size", NULL, WHEN_SAMPLING,
	  "the size of the code's page", FLAG(code_page_size) },
	{ 'W', "weight", NULL, WHEN_SAMPLING, "the hardware's cost of the event", FLAG(weight) },
	{ 0, "transaction", NULL, WHEN_SAMPLING, "transaction flags", FLAG(transaction) },
	{ 'b', "branch-any", NULL, WHEN_SAMPLING,
	  "the last branches taken", CALL(set_branch_filter) },
	{ 'j', "branch-filter", "KINDS", WHEN_SAMPLING,
	  "the last branches of these kinds, such as any_call,u", CALL(set_branch_filter) },
	{ 0, "user-regs", "[=NAMES]", WHEN_SAMPLING,
	  "user-space registers", FIELD(set_registers, user_regs) },
	{ 'I', "intr-regs", "[=NAMES]", WHEN_SAMPLING,
	  "registers at the interrupt", FIELD(set_registers, intr_regs) },
	{ 'R', "raw-samples", NULL, WHEN_SAMPLING,
	  "raw payloads, for any event", FLAG(raw_samples) },
	{ 'k', "clockid", "CLOCK", WHEN_SAMPLING,
	  "the clock for times (default: monotonic)", CALL(set_clock) },
	{ 0, "switch-events", NULL, WHEN_SAMPLING,
	  "also record context switches", FLAG(switch_events) },
	{ 0, "latency", NULL, WHEN_SAMPLING,
	  "the same, which is what perfq --latency needs", FLAG(switch_events) },
	{ 0, "namespaces", NULL, WHEN_SAMPLING, "also record namespaces", FLAG(namespaces) },
	{ 0, "all-cgroups", NULL, WHEN_SAMPLING, "each sample's cgroup", FLAG(all_cgroups) },
	{ 0, "no-bpf-event", NULL, WHEN_SAMPLING,
	  "do not record the loading of BPF programs", FLAG(no_bpf_event) },

	CLI_HEADING("Output"),
	{ 'o', "output", "FILE", ALWAYS,
	  "the recording (default: perf.rec; - is stdout)", FIELD(cli_set_text, output) },
	{ 'z', "compression-level", "[=N]", ALWAYS,
	  "zstd's level (default: 1; 0 for none)", CALL(set_compression) },
	{ 'm', "mmap-pages", "SIZE[,AUX]", WHEN_SAMPLING,
	  "each ring's size, and each AUX ring's, in pages or with K, M or G",
	  CALL(set_ring_sizes) },
	{ 'S', "snapshot", "[=[e][SIZE]]", WHEN_SAMPLING,
	  "keep the latest hardware trace; write it on SIGUSR2, and with e at exit",
	  CALL(set_snapshot) },
	{ 'r', "realtime", "PRIORITY", WHEN_SAMPLING,
	  "drain the rings at this SCHED_FIFO priority", CALL(set_priority) },
	{ 0, "no-buffering", NULL, WHEN_SAMPLING, "wake up for each sample", FLAG(no_buffering) },
	{ 0, "embed", NULL, WHEN_SAMPLING,
	  "store the mapped programs and libraries too", FLAG(embed) },
	{ 0, "no-jit", NULL, WHEN_SAMPLING, "do not store JIT maps and dumps", FLAG(no_jit) },
	{ 0, "no-python", NULL, WHEN_SAMPLING, "do not look for Python's frames", FLAG(no_python) },
	{ 0, "overwrite", NULL, WHEN_SAMPLING,
	  "keep the latest samples; write them on SIGUSR2 and at exit", FLAG(overwrite) },
	{ 0, "switch-output", "[=WHEN]", WHEN_SAMPLING,
	  "start a new file by time (30s), size (100M) or 'signal'", CALL(set_switch_output) },
	{ 0, "switch-max-files", "N", WHEN_SAMPLING,
	  "keep only the last N of those files", FIELD(set_count, switch_max_files) },
	{ 0, "max-size", "SIZE", WHEN_SAMPLING,
	  "stop when this much has been written", FIELD(set_bytes, max_bytes) },
	{ 0, "control", "fifo:CTL[,ACK]", ALWAYS,
	  "take commands such as 'enable' and 'disable' from a FIFO", CALL(set_control) },

	CLI_HEADING("Counting"),
	{ 0, "stat", NULL, ALWAYS, "count, and print a table, in place of sampling", FLAG(stat) },
	{ 'I', "interval-print", "MS", WHEN_COUNTING,
	  "read the counters this often", FIELD(set_milliseconds, interval_ms) },
	{ 0, "interval-count", "N", WHEN_COUNTING,
	  "stop after N intervals", FIELD(set_count, interval_count) },
	{ 'r', "repeat", "N", WHEN_COUNTING,
	  "run the command N times; print the mean and the spread", FIELD(set_count, repeats) },
	{ 0, "timeout", "MS", WHEN_COUNTING, "stop after this long", CALL(set_timeout) },
	{ 'A', "no-aggr", NULL, WHEN_COUNTING, "a line for each CPU", FLAG(no_aggregation) },
	{ 0, "for-each-cgroup", "LIST", WHEN_COUNTING,
	  "count every event in each of these cgroups", FIELD(cli_set_text, for_each_cgroup) },
	{ 'd', "detailed", NULL, WHEN_COUNTING,
	  "add cache events; up to three times for more", CALL(add_detail) },
	{ 'g', NULL, NULL, WHEN_COUNTING, "with --stat, the same as --group", FLAG(group) },
	{ 'x', "field-separator", "TEXT", WHEN_COUNTING,
	  "print fields with this between them", FIELD(cli_set_text, separator) },
	{ 0, "no-scale", NULL, WHEN_COUNTING,
	  "print multiplexed counts as read, not as estimated", FLAG(no_scale) },
	{ 0, "scale", NULL, WHEN_COUNTING,
	  "print estimates, as by default", FIELD(clear_flag, no_scale) },

	CLI_HEADING("Always so, and accepted for perf's sake"),
	{ 'T', "timestamp", NULL, WHEN_SAMPLING, "samples have a time", CALL(already_so) },
	{ 'P', "period", NULL, WHEN_SAMPLING, "each sample's period is known", CALL(already_so) },
	{ 0, "sample-cpu", NULL, WHEN_SAMPLING, "samples have a CPU", CALL(already_so) },
	{ 0, "sample-identifier", NULL, WHEN_SAMPLING, "samples have an id", CALL(already_so) },
	{ 0, "running-time", NULL, WHEN_SAMPLING,
	  "counts have their enabled and running times", CALL(already_so) },
	{ 0, "buildid-mmap", NULL, WHEN_SAMPLING, "mappings have build ids", CALL(already_so) },
	{ 0, "buildid-all", NULL, WHEN_SAMPLING,
	  "every mapped file's build id is kept", CALL(already_so) },
	{ 'N', "no-buildid-cache", NULL, WHEN_SAMPLING,
	  "no build-id cache is written", CALL(already_so) },

	CLI_HEADING("Other"),
	{ 0, "list", "[PATTERN]", ALWAYS,
	  "show this machine's events, or a program's static probes", CALL(set_list) },
	{ 0, "dry-run", NULL, ALWAYS,
	  "print what would be opened, as JSON, and open nothing", FLAG(dry_run) },
	{ 0, "sysfs", "DIR", ALWAYS,
	  "read PMUs and CPUs from DIR, not /sys", FIELD(cli_set_text, sysfs) },
	{ 'v', "verbose", NULL, ALWAYS,
	  "show each attempt to open an event that fails", FLAG(verbose) },
	{ 0 },
};
/* clang-format on */

static const char introduction[] =
	"Usage: rec [OPTIONS] [--] COMMAND...\n"
	"       rec -p PIDS | -t TIDS | -u USER | -a | -C CPUS | -G CGROUPS [OPTIONS] [-- COMMAND...]\n"
	"       rec --stat [OPTIONS] ...\n"
	"       rec --list [PATTERN | FILE] [-p PIDS | COMMAND]\n"
	"\n"
	"Record performance events into a file that perf2sql turns into a database.\n"
	"Options mean what they do in `perf record`, or with --stat in `perf stat`.\n";

static const char examples[] =
	"Examples:\n"
	"  rec ./app                              sample a command, with whole stacks\n"
	"  rec --off-cpu ./app                    the same, and where it waits\n"
	"  rec --trace handle --off-cpu ./server  the same, and each call of handle()\n"
	"  rec -p 1234 --duration 10              sample a running process\n"
	"  rec -e page-faults -c 1 -d ./app       every page fault, with its address\n"
	"  rec -a -e 'sched:*' -- sleep 1         the scheduler's tracepoints, everywhere\n"
	"  rec --stat -I 1000 -a                  the whole machine's counts, each second\n"
	"  ssh host rec -o - ./app | perf2sql -   record there and convert here\n"
	"\n"
	"With a COMMAND, rec exits as it did (128+N for signal N), or with 125 if rec itself failed,\n"
	"and 126 or 127 if the command could not be run. Otherwise 0, or 1 on failure. Bad usage is 2.\n";

const struct cli_program rec_program = {
	.name = "rec",
	.before_options = introduction,
	.after_options = examples,
	.options = option_table,
	.refusals = rec_refusals,
	.operand_ends_options = true,
};
