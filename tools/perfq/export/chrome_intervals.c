/*
 * Spans, system calls and waits, as complete events. They come by thread and by start, and each
 * goes into the first lane in which it nests. Only spans that cross others, as those of coroutines
 * do, need a second lane. No time is changed to make an event fit.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/perfq/export/chrome_trace.h"

#include "tools/perfq/export/chrome_intervals.sql.inc"

/* Readers hold numbers as doubles. */
#define LARGEST_EXACT (INT64_C(1) << 53)

enum interval_column {
	INTERVAL_START = TASK_COLUMNS,
	INTERVAL_END, /* NULL for an instant. */
	INTERVAL_CATEGORY,
	INTERVAL_NAME,
	INTERVAL_STACK,
	INTERVAL_FIRST_DEPTH,
	INTERVAL_PREEMPTED, /* NULL but for a wait. */
	INTERVAL_FIRST_ARG,
};

/* The ends of the events that are open on a track, outermost first. */
struct lane {
	int64_t *ends;
	size_t depth, capacity;
};

struct thread_lanes {
	struct track_key thread;
	struct lane *at;
	size_t count, capacity;
};

static void clear_lanes(struct thread_lanes *lanes)
{
	while (lanes->count)
		free(lanes->at[--lanes->count].ends);
}

static bool nests(struct lane *lane, int64_t start_ns, int64_t end_ns)
{
	while (lane->depth && lane->ends[lane->depth - 1] <= start_ns)
		lane->depth--;
	return !lane->depth || end_ns <= lane->ends[lane->depth - 1];
}

/* Set the lane of @key. It fails only if memory runs out. */
static int place(struct thread_lanes *lanes, struct track_key *key, int64_t start_ns,
		 int64_t end_ns)
{
	size_t number = 0;

	if (memcmp(key, &lanes->thread, sizeof(*key)) != 0)
		clear_lanes(lanes);
	lanes->thread = *key;
	while (number < lanes->count && !nests(&lanes->at[number], start_ns, end_ns))
		number++;
	if (number == lanes->count) {
		if (!prec_grow(lanes->at, lanes->capacity, number + 1))
			return -1;
		lanes->at[lanes->count++] = (struct lane){ 0 };
	}
	struct lane *lane = &lanes->at[number];

	if (!prec_grow(lane->ends, lane->capacity, lane->depth + 1))
		return -1;
	lane->ends[lane->depth++] = end_ns;
	key->lane = (int32_t)number;
	return 0;
}

static void write_value(struct chrome_trace *trace, sqlite3_stmt *row, int column)
{
	if (sqlite3_column_type(row, column) == SQLITE_TEXT) {
		trace_write_text(trace, (const char *)sqlite3_column_text(row, column));
		return;
	}
	int64_t number = sqlite3_column_int64(row, column);

	if (number > LARGEST_EXACT || number < -LARGEST_EXACT)
		fprintf(trace->file, "\"0x%" PRIx64 "\"", (uint64_t)number);
	else
		fprintf(trace->file, "%" PRId64, number);
}

static int write_args(struct chrome_trace *trace, sqlite3_stmt *row)
{
	uint64_t stack = sqlite3_column_int64(row, INTERVAL_STACK);
	const char *separator = "";

	for (int i = INTERVAL_FIRST_ARG; i < sqlite3_column_count(row); i++) {
		if (sqlite3_column_type(row, i) == SQLITE_NULL)
			continue;
		const char *name = sqlite3_column_name(row, i);

		if (!name)
			return prec_fail_memory(trace->err);
		fprintf(trace->file, "%s\"%s\":", separator, name);
		write_value(trace, row, i);
		separator = ",";
	}
	if (!stack)
		return 0;
	if (sqlite3_column_type(row, INTERVAL_PREEMPTED) == SQLITE_NULL
		    ? stack_reader_read(&trace->stack, stack)
		    : stack_reader_read_wait(&trace->stack, stack,
					     sqlite3_column_int(row, INTERVAL_FIRST_DEPTH),
					     sqlite3_column_int(row, INTERVAL_PREEMPTED)))
		return -1;
	fprintf(trace->file, "%s\"stack\":", separator);
	return trace_write_stack(trace);
}

static int write_interval(struct chrome_trace *trace, struct thread_lanes *lanes, sqlite3_stmt *row)
{
	bool is_instant = sqlite3_column_type(row, INTERVAL_END) == SQLITE_NULL;
	bool has_name = sqlite3_column_type(row, INTERVAL_NAME) == SQLITE_TEXT;
	int64_t start_ns = sqlite3_column_int64(row, INTERVAL_START);
	int64_t end_ns = sqlite3_column_int64(row, INTERVAL_END);
	struct track_key key = trace_key_of(row);
	uint32_t track;

	if (!is_instant && place(lanes, &key, start_ns, end_ns))
		return prec_fail_memory(trace->err);
	if (trace_find_track(trace, key, row, &track))
		return -1;
	trace_begin_event(trace, track, (const char *)sqlite3_column_text(row, INTERVAL_CATEGORY),
			  has_name ? (const char *)sqlite3_column_text(row, INTERVAL_NAME)
				   : "[unknown]",
			  start_ns, is_instant ? -1 : end_ns - start_ns);
	if (write_args(trace, row))
		return -1;
	fputs("}}", trace->file);
	return 0;
}

/* --wall and --off-cpu keep only what they weigh, and a span has no CPU and no stack to match. */
int trace_write_intervals(struct chrome_trace *trace)
{
	const struct sample_filters *filters = &trace->scope->filters;
	bool has_spans = !filters->weighing && !filters->cpus.count && !filters->under.count;
	const struct template_variable variables[] = {
		{ "has_spans", .sql = has_spans ? "true" : "false" },
		{ "has_calls", .sql = filters->weighing ? "false" : "true" },
		{ 0 },
	};
	struct thread_lanes lanes = { 0 };
	sqlite3_stmt *row;
	int more = scope_first_row(trace->scope, chrome_intervals_sql, variables, &row, trace->err);

	while (more > 0 && !ferror(trace->file))
		more = write_interval(trace, &lanes, row)
			       ? -1
			       : scope_step(trace->scope, row, trace->err);
	sqlite3_finalize(row);
	clear_lanes(&lanes);
	free(lanes.at);
	return more < 0 ? -1 : 0;
}
