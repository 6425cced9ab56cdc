/* The table of commands. A new report is a .sql file in reports/, and an entry here. */
#include "tools/perfq/commands/catalog.h"

#include <string.h>

#include "tools/perfq/commands/report.h"
#include "tools/perfq/export/export.h"
#include "tools/perfq/flame/flame.h"
#include "tools/perfq/text/nearest.h"

#define BY_SPAN (TAKES_RECORDING | TAKES_PLACE | TAKES_PROCESS | TAKES_COMM | TAKES_SPAN)
#define BY_THREAD (BY_SPAN | TAKES_CPU | TAKES_UNDER)
#define BY_EVENT (BY_THREAD | TAKES_EVENT | TAKES_LATENCY)
#define BY_SAMPLE (BY_EVENT | TAKES_WAITS)
#define BY_STACK (BY_SAMPLE | TAKES_FOLD)
#define LISTS (TAKES_FORMAT | TAKES_LIMIT)

#include "tools/perfq/reports/recordings.sql.inc"
static const struct report_section recordings = {
	.name = "recordings",
	.sql = recordings_sql,
	.card = true,
	.exhaustive = true,
	.columns = {
		{ "recording_id", "id", STYLE_NUMBER, COLUMN_IF_VARIED },
		{ "path", "recording", STYLE_DETAIL, 0 },
		{ "status", "status", STYLE_TEXT, 0 },
		{ "command", "command", STYLE_SOURCE, COLUMN_IF_ANY },
		{ "duration_ns", "duration", STYLE_DURATION, 0 },
		{ "started_at", "started", STYLE_TEXT, COLUMN_IF_ANY | COLUMN_SPARE },
		{ "hostname", "host", STYLE_DETAIL, COLUMN_IF_ANY | COLUMN_SPARE },
		{ "labels", "labels", STYLE_DETAIL, COLUMN_IF_ANY },
	},
};

#include "tools/perfq/reports/events.sql.inc"
static const struct report_section events = {
	.name = "events",
	.sql = events_sql,
	.columns = {
		{ "event", "event", STYLE_NAME, 0 },
		{ "samples", "samples", STYLE_COUNT, 0 },
		{ "period", "period", STYLE_COUNT, 0 },
		{ "lost", "lost", STYLE_COUNT, COLUMN_IF_ANY },
		{ "named_percent", "named", STYLE_PERCENT, COLUMN_IF_ANY },
	},
};

#include "tools/perfq/reports/problems.sql.inc"
static const struct report_section problems = {
	.name = "problems",
	.sql = problems_sql,
	.exhaustive = true,
	.columns = {
		{ "recording_id", "id", STYLE_NUMBER, COLUMN_IF_VARIED },
		{ "kind", "problem", STYLE_TEXT, 0 },
		{ "count", "count", STYLE_COUNT, COLUMN_IF_ANY },
		{ "message", "details", STYLE_MESSAGE, 0 },
	},
};

#include "tools/perfq/reports/top.sql.inc"
static const struct report_section top = {
	.name = "profile",
	.sql = top_sql,
	.columns = {
		{ "self_percent", "self", STYLE_PERCENT, COLUMN_BAR },
		{ "total_percent", "total", STYLE_PERCENT, COLUMN_TOTAL },
		{ "self_samples", "samples", STYLE_COUNT, COLUMN_SPARE },
		{ "self_period", "period", STYLE_PERIOD, COLUMN_SPARE },
		{ "self_blocked_ns", "blocked", STYLE_DURATION, COLUMN_IF_ANY },
		{ "self_preempted_ns", "preempted", STYLE_DURATION, COLUMN_IF_ANY },
		{ "function", "function", STYLE_NAME, 0 },
		{ "module", "module", STYLE_DETAIL, COLUMN_DIM },
		{ "defined_at", "defined at", STYLE_DETAIL, COLUMN_DIM | COLUMN_IF_ANY },
	},
};

#include "tools/perfq/reports/callers.sql.inc"
static const struct report_section callers = {
	.name = "callers",
	.sql = callers_sql,
	.title = "Callers of",
	.columns = {
		{ "percent", "share", STYLE_PERCENT, COLUMN_BAR },
		{ "total_percent", "of all", STYLE_PERCENT, 0 },
		{ "samples", "samples", STYLE_COUNT, COLUMN_SPARE },
		{ "period", "period", STYLE_PERIOD, COLUMN_SPARE },
		{ "caller", "caller", STYLE_NAME, 0 },
		{ "module", "module", STYLE_DETAIL, COLUMN_DIM },
		{ "defined_at", "defined at", STYLE_DETAIL, COLUMN_DIM | COLUMN_IF_ANY },
		{ "callee_label", "calls", STYLE_NAME, COLUMN_IF_VARIED },
	},
};

#include "tools/perfq/reports/callees.sql.inc"
static const struct report_section callees = {
	.name = "callees",
	.sql = callees_sql,
	.title = "Called by",
	.columns = {
		{ "percent", "share", STYLE_PERCENT, COLUMN_BAR },
		{ "total_percent", "of all", STYLE_PERCENT, 0 },
		{ "samples", "samples", STYLE_COUNT, COLUMN_SPARE },
		{ "period", "period", STYLE_PERIOD, COLUMN_SPARE },
		{ "callee", "callee", STYLE_NAME, 0 },
		{ "module", "module", STYLE_DETAIL, COLUMN_DIM },
		{ "defined_at", "defined at", STYLE_DETAIL, COLUMN_DIM | COLUMN_IF_ANY },
		{ "caller_label", "called by", STYLE_NAME, COLUMN_IF_VARIED },
	},
};

#include "tools/perfq/reports/tree.sql.inc"
static const struct report_section tree = {
	.name = "tree",
	.sql = tree_sql,
	.columns = {
		{ "total_percent", "total", STYLE_PERCENT, COLUMN_BAR },
		{ "self_percent", "self", STYLE_PERCENT, 0 },
		{ "total_period", "period", STYLE_PERIOD, COLUMN_SPARE },
		{ "function", "function", STYLE_NAME, COLUMN_TREE },
		{ "module", "module", STYLE_DETAIL, COLUMN_DIM },
		{ "defined_at", "defined at", STYLE_DETAIL, COLUMN_DIM | COLUMN_IF_ANY },
	},
};

#include "tools/perfq/reports/lines.sql.inc"
static const struct report_section lines = {
	.name = "lines",
	.sql = lines_sql,
	.title = "Lines of",
	.columns = {
		{ "self_percent", "self", STYLE_PERCENT, COLUMN_BAR },
		{ "total_percent", "total", STYLE_PERCENT, COLUMN_TOTAL },
		{ "function", "function", STYLE_NAME, COLUMN_IF_VARIED },
		{ "place", "line", STYLE_NAME, COLUMN_DIM },
		{ "source", "source", STYLE_SOURCE, COLUMN_IF_ANY },
	},
};

#include "tools/perfq/reports/annotate.sql.inc"
static const struct report_section annotate = {
	.name = "instructions",
	.sql = annotate_sql,
	.title = "Instructions of",
	.columns = {
		{ "_percent", "share", STYLE_PERCENT, COLUMN_BAR },
		{ "_samples", "samples", STYLE_COUNT, COLUMN_SPARE },
		{ "function", "function", STYLE_NAME, COLUMN_IF_VARIED },
		{ "function_id", "id", STYLE_NUMBER, COLUMN_IF_VARIED },
		{ "address", "address", STYLE_ADDRESS, COLUMN_DIM },
		{ "_jumps", "", STYLE_TEXT, 0 },
		{ "_instruction", "instruction", STYLE_DETAIL, 0 },
		{ "_place", "line", STYLE_DETAIL, COLUMN_DIM | COLUMN_IF_ANY },
		{ "_source", "source", STYLE_SOURCE, COLUMN_IF_ANY },
	},
};

#include "tools/perfq/reports/threads.sql.inc"
static const struct report_section threads = {
	.name = "threads",
	.sql = threads_sql,
	.columns = {
		{ "percent", "share", STYLE_PERCENT, COLUMN_BAR },
		{ "samples", "samples", STYLE_COUNT, 0 },
		{ "period", "period", STYLE_PERIOD, 0 },
		{ "blocked_ns", "blocked", STYLE_DURATION, COLUMN_IF_ANY },
		{ "preempted_ns", "preempted", STYLE_DURATION, COLUMN_IF_ANY },
		{ "recording_id", "recording", STYLE_NUMBER, COLUMN_IF_VARIED },
		{ "pid", "pid", STYLE_NUMBER, 0 },
		{ "tid", "tid", STYLE_NUMBER, 0 },
		{ "comm", "comm", STYLE_NAME, 0 },
	},
};

#include "tools/perfq/reports/modules.sql.inc"
static const struct report_section modules = {
	.name = "modules",
	.sql = modules_sql,
	.columns = {
		{ "self_percent", "self", STYLE_PERCENT, COLUMN_BAR },
		{ "self_samples", "samples", STYLE_COUNT, COLUMN_SPARE },
		{ "self_period", "period", STYLE_PERIOD, COLUMN_SPARE },
		{ "module", "module", STYLE_NAME, 0 },
		{ "symbol_status", "symbols", STYLE_TEXT, 0 },
		{ "path", "path", STYLE_DETAIL, COLUMN_DIM | COLUMN_IF_ANY },
	},
};

#include "tools/perfq/reports/timeline.sql.inc"
static const struct report_section timeline = {
	.name = "timeline",
	.sql = timeline_sql,
	.columns = {
		{ "offset_ns", "from", STYLE_SECONDS, 0 },
		{ "period", "period", STYLE_PERIOD, COLUMN_BAR },
		{ "runs", "runs", STYLE_COUNT, COLUMN_IF_ANY },
		{ "cpu_percent", "CPU", STYLE_PERCENT, COLUMN_IF_ANY },
		{ "samples", "samples", STYLE_COUNT, COLUMN_SPARE },
		{ "self_percent", "share", STYLE_PERCENT, 0 },
		{ "function", "hottest function", STYLE_DETAIL, 0 },
	},
};

#include "tools/perfq/reports/offcpu.sql.inc"
static const struct report_section offcpu = {
	.name = "offcpu",
	.sql = offcpu_sql,
	.when_empty = "record with rec --off-cpu",
	.columns = {
		{ "duration_ns", "waited", STYLE_DURATION, COLUMN_BAR },
		{ "count", "times", STYLE_COUNT, 0 },
		{ "max_ns", "longest", STYLE_DURATION, COLUMN_SPARE },
		{ "reason", "reason", STYLE_TEXT, 0 },
		{ "comm", "comm", STYLE_DETAIL, 0 },
		{ "function", "in", STYLE_DETAIL, COLUMN_IF_ANY },
		{ "caller", "called from", STYLE_DETAIL, COLUMN_IF_ANY },
		{ "beyond_gap", "beyond the gap", STYLE_DETAIL, COLUMN_IF_ANY },
	},
};

#include "tools/perfq/reports/syscalls.sql.inc"
static const struct report_section syscalls = {
	.name = "syscalls",
	.sql = syscalls_sql,
	.when_empty = "record with rec --syscalls",
	.columns = {
		{ "duration_ns", "time", STYLE_DURATION, COLUMN_BAR },
		{ "count", "calls", STYLE_COUNT, 0 },
		{ "untimed", "untimed", STYLE_COUNT, COLUMN_IF_ANY },
		{ "errors", "errors", STYLE_COUNT, 0 },
		{ "p50_ns", "p50", STYLE_DURATION, 0 },
		{ "p90_ns", "p90", STYLE_DURATION, COLUMN_SPARE },
		{ "p99_ns", "p99", STYLE_DURATION, 0 },
		{ "max_ns", "max", STYLE_DURATION, COLUMN_SPARE },
		{ "name", "syscall", STYLE_NAME, 0 },
	},
};

#include "tools/perfq/reports/files.sql.inc"
static const struct report_section files = {
	.name = "files",
	.sql = files_sql,
	.when_empty = "record with rec --syscalls",
	.columns = {
		{ "duration_ns", "time", STYLE_DURATION, COLUMN_BAR },
		{ "count", "calls", STYLE_COUNT, 0 },
		{ "errors", "errors", STYLE_COUNT, COLUMN_SPARE },
		{ "max_ns", "max", STYLE_DURATION, COLUMN_SPARE },
		{ "read_bytes", "bytes read", STYLE_COUNT, 0 },
		{ "written_bytes", "written", STYLE_COUNT, 0 },
		{ "path", "file", STYLE_NAME, 0 },
	},
};

#include "tools/perfq/reports/spans.sql.inc"
static const struct report_section spans = {
	.name = "spans",
	.sql = spans_sql,
	.when_empty = "record with rec --trace FUNC",
	.columns = {
		{ "duration_ns", "time", STYLE_DURATION, 0 },
		{ "count", "calls", STYLE_COUNT, 0 },
		{ "p50_ns", "p50", STYLE_DURATION, 0 },
		{ "p90_ns", "p90", STYLE_DURATION, COLUMN_SPARE },
		{ "p99_ns", "p99", STYLE_DURATION, 0 },
		{ "p999_ns", "p99.9", STYLE_DURATION, COLUMN_SPARE },
		{ "max_ns", "max", STYLE_DURATION, 0 },
		{ "off_cpu_percent", "off CPU", STYLE_PERCENT, COLUMN_IF_ANY },
		{ "name", "span", STYLE_NAME, 0 },
		{ "ending", "status", STYLE_TEXT, COLUMN_IF_ANY },
	},
};

#include "tools/perfq/reports/span_histogram.sql.inc"
static const struct report_section span_histogram = {
	.name = "histogram",
	.sql = span_histogram_sql,
	.columns = {
		{ "from_ns", "from", STYLE_DURATION, 0 },
		{ "to_ns", "to", STYLE_DURATION, 0 },
		{ "count", "calls", STYLE_COUNT, COLUMN_BAR },
		{ "percent", "share", STYLE_PERCENT, 0 },
		{ "duration_ns", "time", STYLE_DURATION, 0 },
		{ "name", "span", STYLE_NAME, COLUMN_IF_VARIED },
		{ "ending", "status", STYLE_TEXT, COLUMN_IF_ANY },
	},
};

#include "tools/perfq/reports/slowest_spans.sql.inc"
static const struct report_section slowest_spans = {
	.name = "slowest",
	.sql = slowest_spans_sql,
	.columns = {
		{ "duration_ns", "slowest", STYLE_DURATION, 0 },
		{ "at_least_ns", "at least", STYLE_DURATION, COLUMN_IF_ANY },
		{ "off_cpu_ns", "off CPU", STYLE_DURATION, COLUMN_IF_ANY },
		{ "offset_ns", "at", STYLE_SECONDS, 0 },
		{ "id", "id", STYLE_NUMBER, 0 },
		{ "tid", "tid", STYLE_NUMBER, COLUMN_SPARE },
		{ "result", "result", STYLE_NUMBER, COLUMN_IF_ANY | COLUMN_SPARE },
		{ "name", "span", STYLE_NAME, COLUMN_IF_VARIED },
		{ "ending", "status", STYLE_TEXT, COLUMN_IF_ANY },
		{ "arguments", "arguments", STYLE_SOURCE, COLUMN_IF_ANY },
	},
};

#include "tools/perfq/reports/locks.sql.inc"
static const struct report_section locks = {
	.name = "locks",
	.sql = locks_sql,
	.when_empty = "record with rec --locks; a lock that is never contended leaves no trace",
	.columns = {
		{ "duration_ns", "waited", STYLE_DURATION, COLUMN_BAR },
		{ "count", "times", STYLE_COUNT, 0 },
		{ "max_ns", "longest", STYLE_DURATION, 0 },
		{ "unfinished", "unfinished", STYLE_COUNT, COLUMN_IF_ANY },
		{ "pid", "pid", STYLE_NUMBER, COLUMN_IF_VARIED },
		{ "kind", "kind", STYLE_TEXT, 0 },
		{ "lock", "lock", STYLE_NAME, 0 },
		{ "stack", "waited in", STYLE_TEXT, COLUMN_STACK },
		{ "waker_stack", "released by", STYLE_TEXT, COLUMN_STACK },
	},
};

#include "tools/perfq/reports/processes.sql.inc"
static const struct report_section processes = {
	.name = "processes",
	.sql = processes_sql,
	.columns = {
		{ "offset_ns", "start", STYLE_SECONDS, 0 },
		{ "wall_ns", "wall", STYLE_DURATION, 0 },
		{ "cpu_ns", "CPU", STYLE_DURATION, COLUMN_IF_ANY },
		{ "total_cpu_ns", "total CPU", STYLE_DURATION, COLUMN_IF_ANY | COLUMN_SPARE },
		{ "recording_id", "recording", STYLE_NUMBER, COLUMN_IF_VARIED },
		{ "pid", "pid", STYLE_NUMBER, 0 },
		{ "status", "status", STYLE_TEXT, COLUMN_IF_ANY | COLUMN_SPARE },
		{ "command", "command", STYLE_SOURCE, COLUMN_TREE },
	},
};

#include "tools/perfq/reports/faults.sql.inc"
static const struct report_section faults = {
	.name = "faults",
	.sql = faults_sql,
	.when_empty = "record with rec -e page-faults -c 1 -d",
	.columns = {
		{ "percent", "share", STYLE_PERCENT, COLUMN_BAR },
		{ "period", "faults", STYLE_PERIOD, 0 },
		{ "pages", "pages", STYLE_COUNT, COLUMN_IF_ANY },
		{ "comm", "comm", STYLE_DETAIL, COLUMN_IF_VARIED },
		{ "address", "address", STYLE_ADDRESS, COLUMN_SPARE },
		{ "size", "size", STYLE_COUNT, COLUMN_SPARE },
		{ "path", "mapping", STYLE_NAME, 0 },
	},
};

#include "tools/perfq/reports/branches.sql.inc"
static const struct report_section branches = {
	.name = "branches",
	.sql = branches_sql,
	.when_empty = "record with rec -b, on a CPU that keeps branch records",
	.columns = {
		{ "percent", "share", STYLE_PERCENT, COLUMN_BAR },
		{ "count", "taken", STYLE_COUNT, 0 },
		{ "mispredicted_percent", "missed", STYLE_PERCENT, COLUMN_IF_ANY },
		{ "cycles", "cycles", STYLE_COUNT, COLUMN_IF_ANY | COLUMN_SPARE },
		{ "from_function", "from", STYLE_NAME, 0 },
		{ "to_function", "to", STYLE_NAME, 0 },
	},
};

#include "tools/perfq/reports/stat.sql.inc"
static const struct report_section stat_counts = {
	.name = "counts",
	.sql = stat_sql,
	.when_empty = "record with rec --stat",
	.only_counting = true,
	.columns = {
		{ "recording_id", "recording", STYLE_NUMBER, COLUMN_IF_VARIED },
		{ "amount", "count", STYLE_REAL, 0 },
		{ "unit", "unit", STYLE_TEXT, COLUMN_IF_ANY },
		{ "event", "event", STYLE_NAME, 0 },
		{ "cgroup", "cgroup", STYLE_DETAIL, COLUMN_IF_ANY },
		{ "running_percent", "running", STYLE_PERCENT, 0 },
		{ "runs", "mean of", STYLE_COUNT, COLUMN_IF_ANY },
		{ "range_percent", "range", STYLE_PERCENT, COLUMN_IF_ANY },
	},
};

#include "tools/perfq/reports/metrics.sql.inc"
static const struct report_section metrics = {
	.name = "metrics",
	.sql = metrics_sql,
	.columns = {
		{ "recording_id", "recording", STYLE_NUMBER, COLUMN_IF_VARIED },
		{ "value", "value", STYLE_REAL, 0 },
		{ "unit", "unit", STYLE_TEXT, 0 },
		{ "metric", "metric", STYLE_TEXT, 0 },
		{ "basis", "basis", STYLE_TEXT, COLUMN_IF_ANY },
		{ "modes", "modes", STYLE_TEXT, COLUMN_IF_ANY },
		{ "cgroup", "cgroup", STYLE_DETAIL, COLUMN_IF_ANY },
	},
};

#include "tools/perfq/reports/diff.sql.inc"
static const struct report_section diff = {
	.name = "diff",
	.sql = diff_sql,
	.columns = {
		{ "self_noise", "", STYLE_NOISE, 0 },
		{ "self_change_percent", "self", STYLE_PERCENT_CHANGE, COLUMN_BAR },
		{ "before_self_period", "before", STYLE_PERIOD, COLUMN_SPARE },
		{ "after_self_period", "after", STYLE_PERIOD, COLUMN_SPARE },
		{ "total_noise", "", STYLE_NOISE, COLUMN_IF_ANY },
		{ "total_change_percent", "total", STYLE_PERCENT_CHANGE, COLUMN_TOTAL },
		{ "before_total_period", "before", STYLE_PERIOD, COLUMN_SPARE },
		{ "after_total_period", "after", STYLE_PERIOD, COLUMN_SPARE },
		{ "function", "function", STYLE_NAME, 0 },
		{ "overload", "overload", STYLE_DETAIL, COLUMN_DIM | COLUMN_IF_ANY },
		{ "defined_at", "defined at", STYLE_DETAIL, COLUMN_DIM | COLUMN_IF_ANY },
		{ "module", "module", STYLE_DETAIL, COLUMN_DIM | COLUMN_IF_VARIED },
	},
};

/* Type 1 is PERF_TYPE_SOFTWARE; its events 2, 5 and 6 are all, minor and major page faults. */
static const char fault_event[] =
	"SELECT e.base_name FROM events e JOIN recordings r ON r.id = e.recording_id"
	" WHERE {recordings} AND e.samples > 0"
	" AND ((e.type = 1 AND e.config IN (2, 5, 6)) OR e.base_name LIKE '%fault%')"
	" ORDER BY e.id";

/* 2048 is PERF_SAMPLE_BRANCH_STACK. */
static const char branch_event[] =
	"SELECT e.base_name FROM events e JOIN recordings r ON r.id = e.recording_id"
	" WHERE {recordings} AND e.samples > 0 AND e.sample_type & 2048 ORDER BY e.id";

static const struct perfq_command syscalls_by_file = { "syscalls", .options = LISTS | BY_THREAD,
						       .limit = 25, .sections = { &files } };

static const struct perfq_command commands[] = {
	{ "summary", .options = LISTS | BY_STACK | TAKES_ORDER, .limit = 10, .sums = SUM_FUNCTIONS,
	  .sections = { &recordings, &events, &stat_counts, &top, &spans, &offcpu, &locks,
			&syscalls, &problems } },
	{ "top", .options = LISTS | BY_STACK | TAKES_ORDER, .limit = 25, .sums = SUM_FUNCTIONS,
	  .callers = CALLERS_ALL, .sections = { &top } },
	{ "callers", .operand = "FUNC", .options = LISTS | BY_STACK, .limit = 25,
	  .sums = SUM_STACKS, .callers = CALLERS_ALL, .sections = { &callers } },
	{ "callees", .operand = "FUNC", .options = LISTS | BY_STACK, .limit = 25,
	  .sums = SUM_STACKS, .callers = CALLERS_ALL, .sections = { &callees } },
	{ "tree", .options = LISTS | BY_STACK | TAKES_MIN_PERCENT, .sums = SUM_BRANCHES,
	  .callers = CALLERS_ALL, .sections = { &tree } },
	{ "lines", .operand = "FUNC", .optional = true, .options = LISTS | BY_STACK | TAKES_ORDER,
	  .limit = 25, .sums = SUM_LINES, .callers = CALLERS_ALL, .sections = { &lines } },
	{ "annotate", .operand = "FUNC", .options = LISTS | BY_EVENT, .lists_code = true,
	  .sections = { &annotate } },
	{ "threads", .options = LISTS | BY_SAMPLE, .limit = 25, .sections = { &threads } },
	{ "modules", .options = LISTS | BY_STACK, .limit = 25, .sections = { &modules } },
	{ "timeline", .options = LISTS | BY_STACK | TAKES_INTERVAL, .sums = SUM_SLOTS,
	  .sections = { &timeline } },
	{ "offcpu", .options = LISTS | BY_THREAD | TAKES_FOLD, .limit = 25, .callers = CALLERS_ALL,
	  .weighing = WEIGHS_WAITS, .sections = { &offcpu } },
	{ "spans", .options = LISTS | BY_SPAN, .limit = 10,
	  .sections = { &spans, &span_histogram, &slowest_spans } },
	{ "locks", .options = LISTS | BY_THREAD | TAKES_FOLD | TAKES_IDLE, .limit = 10,
	  .sections = { &locks } },
	{ "syscalls", .options = LISTS | BY_THREAD | TAKES_ORDER, .limit = 25,
	  .by_file = &syscalls_by_file, .sections = { &syscalls } },
	{ "processes", .options = LISTS | TAKES_RECORDING | TAKES_PROCESS | TAKES_SPAN,
	  .weighing = WEIGHS_CPU_TIME, .sections = { &processes } },
	{ "faults", .event_query = fault_event, .options = LISTS | BY_EVENT, .limit = 25,
	  .sections = { &faults } },
	{ "branches", .event_query = branch_event, .options = LISTS | BY_EVENT, .limit = 25,
	  .sections = { &branches } },
	{ "stat", .options = LISTS | TAKES_RECORDING | TAKES_EVENT | TAKES_PLACE | TAKES_CPU,
	  .sections = { &stat_counts, &metrics } },
	{ "problems", .options = LISTS | TAKES_RECORDING, .sections = { &problems } },
	{ "recordings", .options = LISTS | TAKES_RECORDING, .sections = { &recordings } },
	{ "diff", .run = diff_run, .any_operands = true,
	  .options = LISTS | BY_STACK | TAKES_ORDER | TAKES_GATE, .limit = 25,
	  .sections = { &diff } },
	{ "sql", .run = query_run, .operand = "QUERY", .options = TAKES_FORMAT },
	{ "schema", .run = schema_run, .operand = "NAME", .optional = true },
	{ "flame", .run = flame_run, .any_operands = true,
	  .options = BY_STACK | TAKES_EXPORT | TAKES_FLAME },
	{ "export", .run = export_run, .options = BY_STACK | TAKES_EXPORT },
	{ "run", .records = true },
	{ "live", .records = true },
};

int command_find(const char *name, const struct perfq_command **ret, struct prec_error *err)
{
	struct nearest_names nearest = { .wanted = name };

	for (*ret = commands; *ret < commands + PREC_COUNT_OF(commands); ++*ret) {
		if (strcmp((*ret)->name, name) == 0)
			return 0;
		nearest_offer(&nearest, (*ret)->name);
	}
	if (strchr(name, '.'))
		return refuse(err, "there is no report '%s'; name a database with -i", name);
	return refuse(err, "there is no report '%s'%s", name, nearest_text(&nearest, strlen(name)));
}
