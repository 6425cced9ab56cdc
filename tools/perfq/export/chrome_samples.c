/*
 * Samples as a flame chart of complete events, since Perfetto ignores the format's own `samples`
 * and `stackFrames`. A sample lasts for the CPU time that it stands for, and a function that the
 * next sample has in the same place goes on. Samples of an event that is no measure of time are
 * instants.
 *
 * Of two events with the same times, readers take the first for the outer. So slices are kept in
 * the order in which they open, and written once the outermost has closed. Their times are whole
 * microseconds, so that no reader's rounding makes a callee outlast its caller.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/perfq/export/chrome_trace.h"

#include "tools/perfq/export/chrome_samples.sql.inc"

/* No sum of two times in nanoseconds overflows, whatever the database holds. */
#define LONGEST_US (INT64_MAX / 4000)

enum chart_column {
	CHART_TIME = TASK_COLUMNS,
	CHART_LENGTH, /* NULL if the event is no measure of time. */
	CHART_PERIOD,
	CHART_STACK,
};

struct slice {
	const struct export_frame *frame;
	int64_t start_us, end_us;
	struct sample_weight weight;
};

struct flame_chart {
	struct chrome_trace *trace;
	struct track_key thread;
	bool is_apart; /* The thread's own track has intervals. */
	uint32_t track;
	int64_t last_us, last_length_us; /* Of the thread's latest sample. */

	struct slice *slices;
	size_t count, capacity;
	size_t *open; /* Indexes of slices, outermost first. */
	size_t depth, open_capacity;
};

static void write_weight(FILE *file, struct sample_weight weight)
{
	fprintf(file, "\"samples\":%" PRIu64 ",\"period\":%" PRIu64, weight.samples, weight.period);
}

static void write_slice(struct flame_chart *chart, const struct slice *slice)
{
	struct chrome_trace *trace = chart->trace;

	trace_begin_event(trace, chart->track, "sample", slice->frame->name, slice->start_us * 1000,
			  (slice->end_us - slice->start_us) * 1000);
	write_weight(trace->file, slice->weight);
	if (slice->frame->module) {
		fputs(",\"module\":", trace->file);
		trace_write_text(trace, slice->frame->module);
	}
	fputs("}}", trace->file);
}

/* Close the open slices but for the outermost @kept. */
static void close_slices(struct flame_chart *chart, size_t kept, int64_t end_us)
{
	while (chart->depth > kept)
		chart->slices[chart->open[--chart->depth]].end_us = end_us;
	if (kept)
		return;
	for (size_t i = 0; i < chart->count; i++)
		write_slice(chart, &chart->slices[i]);
	chart->count = 0;
}

static void close_all(struct flame_chart *chart)
{
	close_slices(chart, 0, chart->last_us + chart->last_length_us);
}

static int extend_chart(struct flame_chart *chart, int64_t time_us, int64_t length_us,
			struct sample_weight weight)
{
	const struct stack_reader *stack = &chart->trace->stack;
	size_t shared = 0;

	time_us = MAX(time_us, chart->last_us + 1);
	/* Samples come a little early or late. After a longer pause, the thread was not running. */
	if (time_us - chart->last_us > chart->last_length_us + chart->last_length_us / 2)
		close_all(chart);
	while (shared < MIN(chart->depth, stack->count) &&
	       chart->slices[chart->open[shared]].frame->function_id ==
		       stack->frames[stack->count - 1 - shared]->function_id)
		shared++;
	close_slices(chart, shared, time_us);
	if (!prec_grow(chart->open, chart->open_capacity, stack->count) ||
	    !prec_grow(chart->slices, chart->capacity, chart->count + stack->count))
		return prec_fail_memory(chart->trace->err);
	for (size_t depth = stack->count - shared; depth--;) {
		chart->open[chart->depth++] = chart->count;
		chart->slices[chart->count++] =
			(struct slice){ .frame = stack->frames[depth], .start_us = time_us };
	}
	for (size_t i = 0; i < chart->depth; i++)
		weight_add(&chart->slices[chart->open[i]].weight, weight);
	chart->last_us = time_us;
	chart->last_length_us = length_us;
	return 0;
}

static int write_instant(struct flame_chart *chart, int64_t time_ns, struct sample_weight weight)
{
	struct chrome_trace *trace = chart->trace;

	trace_begin_event(trace, chart->track, "sample", trace->stack.frames[0]->name, time_ns, -1);
	write_weight(trace->file, weight);
	fputs(",\"stack\":", trace->file);
	if (trace_write_stack(trace))
		return -1;
	fputs("}}", trace->file);
	return 0;
}

/* A thread's samples have its own track, unless its intervals, which come first, have made that. */
static int choose_track(struct flame_chart *chart, sqlite3_stmt *row, bool is_first)
{
	struct track_key key = trace_key_of(row);

	if (is_first || memcmp(&key, &chart->thread, sizeof(key)) != 0) {
		uint32_t known = chart->trace->tracks.count;

		close_all(chart);
		if (trace_find_track(chart->trace, key, row, &chart->track))
			return -1;
		chart->thread = key;
		chart->is_apart = chart->track < known;
		chart->last_us = -1;
	}
	key.lane = chart->is_apart ? LANE_OF_SAMPLES : 0;
	return trace_find_track(chart->trace, key, row, &chart->track);
}

static int add_sample(struct flame_chart *chart, sqlite3_stmt *row, bool is_first)
{
	struct sample_weight weight = { 1, sqlite3_column_int64(row, CHART_PERIOD) };
	bool is_instant = sqlite3_column_type(row, CHART_LENGTH) == SQLITE_NULL;
	int64_t time_ns = sqlite3_column_int64(row, CHART_TIME);
	int64_t length_us = sqlite3_column_int64(row, CHART_LENGTH) / 1000;

	if (choose_track(chart, row, is_first) ||
	    stack_reader_read(&chart->trace->stack, sqlite3_column_int64(row, CHART_STACK)))
		return -1;
	if (is_instant)
		return write_instant(chart, time_ns, weight);
	return extend_chart(chart, MIN(time_ns / 1000, LONGEST_US),
			    MIN(MAX(length_us, 1), LONGEST_US), weight);
}

int trace_write_samples(struct chrome_trace *trace)
{
	const struct template_variable variables[] = {
		{ "is_clock", .sql = trace->scope->event_is_time ? "1" : "NULL" }, { 0 }
	};
	struct flame_chart chart = { .trace = trace };
	sqlite3_stmt *row;
	int more = scope_first_row(trace->scope, chrome_samples_sql, variables, &row, trace->err);

	for (bool is_first = true; more > 0 && !ferror(trace->file); is_first = false)
		more = add_sample(&chart, row, is_first)
			       ? -1
			       : scope_step(trace->scope, row, trace->err);
	close_all(&chart);
	sqlite3_finalize(row);
	free(chart.slices);
	free(chart.open);
	return more < 0 ? -1 : 0;
}
