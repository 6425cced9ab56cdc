/*
 * The `counts` table, with what the `metrics` view needs to know of each event.
 *
 * Counts come as differences already, and all those of one interval with one time. What is added
 * here is the estimate for a counter that had to share the PMU.
 */
#include "converter/details/counters/counters.h"
#include "converter/details/counters/quantities.h"

#include <stdlib.h>

/* The time for which an event's counters should have run, and did. */
struct turns {
	double due_ns, running_ns;
};

/* A count of one half of a hybrid CPU's event, which waits for those of the others. */
struct half_count {
	struct db_count_rows row;
	uint32_t event;
};

struct half_sum {
	uint64_t running_ns, count;
};

struct counts {
	uint64_t start_ns, end_ns; /* Of the interval in hand. */
	bool start_known, has_counted;
	int64_t run; /* Of `rec --stat -r`, from 1; else 0. */
	uint64_t unknown;
	struct event_quantity *quantities;
	struct half_count *halves;
	size_t half_count, half_capacity;
	struct turns turns[];
};

static int begin(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct counts *c = state;

	c->start_known = prec_definitions_number(ctx->defs, PREC_FACT_START_NS, &c->start_ns);
	c->end_ns = c->start_ns;
	c->run = prec_definitions_fact(ctx->defs, PREC_FACT_REPEATS) != NULL;
	c->quantities = calloc(ctx->events->count + 1, sizeof(*c->quantities));
	return c->quantities ? quantities_find(ctx, c->quantities, err) : prec_fail_memory(err);
}

static int64_t estimate(uint64_t value, uint64_t enabled, uint64_t running)
{
	if (running >= enabled)
		return value;
	long double scaled = (long double)value * enabled / running + 0.5L;

	return scaled < (long double)INT64_MAX ? (int64_t)scaled : INT64_MAX;
}

/*
 * Complete @row, which has what was read from event number @index, and add it. Its counter ran for
 * @running of every @due nanoseconds in which it should have.
 */
static int add_count(struct counts *c, struct detail_context *ctx, int64_t index,
		     struct db_count_rows *row, uint64_t due, uint64_t running,
		     struct prec_error *err)
{
	row->event_id = detail_event_id(ctx, index);
	if (row->event_id.type == VALUE_NULL) {
		c->unknown++;
		return 0;
	}
	const struct event_quantity *quantity = &c->quantities[index];
	uint64_t ran_ns = row->running_ns.integer;

	if (!ran_ns && !row->value.integer && row->running_ns.type != VALUE_NULL &&
	    !(ctx->events->items[index].flags & PREC_EVENT_TOOL))
		row->value = value_null();
	row->estimate = row->value;
	if (quantity->can_take_turns && running && ran_ns)
		row->estimate.integer = estimate(row->value.integer, due, running);
	if (quantity->can_take_turns) {
		c->turns[index].running_ns += (double)ran_ns;
		c->turns[index].due_ns +=
			(double)(running ? (uint64_t)estimate(ran_ns, due, running) : due);
	}
	row->recording_id = value_id(ctx->recording_id);
	row->quantity = value_string(quantity->name);
	row->modes = value_string(quantity->modes[0] ? quantity->modes : NULL);
	return ROW_ADD(ctx->db, row, err);
}

static uint64_t halves_key(const struct counts *c, const struct half_count *half)
{
	return (uint64_t)c->quantities[half->event].halves << 32 | (uint32_t)half->row.tid.integer;
}

/*
 * Each half is enabled while its thread runs on any core, so what the halves together fall short of
 * that is what they missed. One that is alone cannot tell.
 */
static int add_halves(struct counts *c, struct detail_context *ctx, struct prec_error *err)
{
	struct prec_map sums = { 0 };
	int result = 0;

	if (!c->half_count)
		return 0;
	for (const struct half_count *h = c->halves; !result && h < c->halves + c->half_count;
	     h++) {
		struct half_sum *sum = state_get(&sums, halves_key(c, h), sizeof(*sum), err);

		if (sum)
			*sum = (struct half_sum){ sum->running_ns + h->row.running_ns.integer,
						  sum->count + 1 };
		result = sum ? 0 : -1;
	}
	for (struct half_count *h = c->halves; !result && h < c->halves + c->half_count; h++) {
		const struct half_sum *sum = state_find(&sums, halves_key(c, h));

		result = add_count(c, ctx, h->event, &h->row,
				   sum->count > 1 ? h->row.enabled_ns.integer : 0, sum->running_ns,
				   err);
	}
	c->half_count = 0;
	states_free(&sums);
	return result;
}

static int take_interval(struct counts *c, struct detail_context *ctx,
			 const struct prec_record *record, struct prec_error *err)
{
	const struct prec_sideband *body = &record->sideband;
	/* A sampling run's total can reach back into files that were rotated away. */
	bool is_total = body->flags & PREC_COUNT_SAMPLED;

	if (!is_total && body->time > c->end_ns) {
		if (add_halves(c, ctx, err))
			return -1;
		c->start_known |= c->end_ns != c->start_ns;
		c->start_ns = c->end_ns;
		c->end_ns = body->time;
		c->has_counted = true;
	}
	struct db_count_rows row = {
		.time_ns = value_int(body->time),
		.interval_ns = value_int_if(!is_total && c->start_known, c->end_ns - c->start_ns),
		.cpu = value_int_if(body->cpu >= 0, body->cpu),
		.tid = value_int_if(body->tid >= 0, body->tid),
		.value = value_int(body->value),
		.enabled_ns = value_int(body->enabled),
		.running_ns = value_int(body->running),
		.run = value_id(c->run),
	};

	bool follows_tasks = body->event < ctx->events->count &&
			     (body->tid >= 0 || ctx->traits[body->event].per_task);

	if (is_total && follows_tasks) {
		ctx->conversion->events[body->event].counted += body->value;
		ctx->conversion->events[body->event].counted_ns += body->running;
	}
	/* A task's counter on some CPUs is enabled, not running, while the task is elsewhere. */
	if (!follows_tasks || (body->flags & PREC_COUNT_IN_REACH) ||
	    (body->cpu < 0 && !c->quantities[body->event].halves))
		return add_count(c, ctx, body->event, &row, body->enabled, body->running, err);
	if (body->cpu >= 0)
		return add_count(c, ctx, body->event, &row, 0, body->running, err);
	if (!prec_grow(c->halves, c->half_capacity, c->half_count + 1))
		return prec_fail_memory(err);
	c->halves[c->half_count++] = (struct half_count){ row, body->event };
	return 0;
}

/* A thread's totals, as `perf record -s` stores them when it ends. */
static int take_totals(struct counts *c, struct detail_context *ctx,
		       const struct prec_record *record, struct prec_error *err)
{
	const struct prec_read *read = &record->sideband.read;

	for (size_t i = 0; i < read->count; i++) {
		const struct prec_id *id =
			prec_events_find_id(ctx->events, prec_read_value(read, i).id);
		struct db_count_rows row = {
			.time_ns = detail_time(record),
			.cpu = id ? value_int_if(id->cpu >= 0, id->cpu) : value_null(),
			.tid = value_int(record->sideband.tid),
			.value = value_int(prec_read_value(read, i).value),
		};

		if (read->format & PERF_FORMAT_TOTAL_TIME_ENABLED)
			row.enabled_ns = value_int(read->enabled);
		if (read->format & PERF_FORMAT_TOTAL_TIME_RUNNING)
			row.running_ns = value_int(read->running);
		/* A counter for one CPU is enabled, not running, while its thread is elsewhere. */
		if (add_count(c, ctx, event_of_reading(ctx, record, read, i), &row, 0,
			      read->running, err))
			return -1;
	}
	return 0;
}

static int take_record(void *state, struct detail_context *ctx, const struct prec_record *record,
		       struct prec_error *err)
{
	struct counts *c = state;

	if (record->type != PREC_RECORD_RESUME)
		return record->type == PERF_RECORD_READ ? take_totals(c, ctx, record, err)
							: take_interval(c, ctx, record, err);
	if (c->run) {
		c->run += c->has_counted;
		c->has_counted = false;
		c->end_ns = record->time;
	}
	return 0;
}

static int note_turns(const struct counts *c, struct detail_context *ctx, size_t index,
		      struct prec_error *err)
{
	const struct event_traits *traits = &ctx->traits[index];
	const char *name = ctx->events->items[index].name;
	bool is_sampled = ctx->conversion->events[index].samples || traits->enabled_ns;
	struct turns turns = c->turns[index];

	if (turns.due_ns == 0 && c->quantities[index].can_take_turns &&
	    !(c->quantities[index].halves && traits->per_task))
		turns = (struct turns){ (double)traits->enabled_ns, (double)traits->running_ns };
	if (turns.running_ns >= 0.99 * turns.due_ns)
		return 0;
	return conversion_problem(
		ctx->conversion, err, is_sampled ? PROBLEM_WARNING : PROBLEM_NOTE,
		PREC_KIND(multiplexed), name, 0,
		"%s had a counter for only %.1f%% of the time, so its %s; ask for fewer hardware events at once",
		name ? name : "an event", 100 * turns.running_ns / turns.due_ns,
		is_sampled ? "samples and deltas stand for that share alone"
			   : "counts are estimates");
}

static int end(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct counts *c = state;

	if (add_halves(c, ctx, err))
		return -1;
	for (size_t i = 0; i < ctx->events->count; i++)
		if (note_turns(c, ctx, i, err))
			return -1;
	return DETAIL_PROBLEM(ctx, err, PROBLEM_NOTE, unknown_counter, "counts", c->unknown,
			      "%llu counts are of counters that the recording does not define",
			      (unsigned long long)c->unknown);
}

static void deinit(void *state)
{
	struct counts *c = state;

	free(c->quantities);
	free(c->halves);
}

const struct detail_handler counts_handler = {
	.state_size = sizeof(struct counts),
	.event_size = sizeof(struct turns),
	.begin = begin,
	.types = { PREC_RECORD_COUNT, PERF_RECORD_READ, PREC_RECORD_RESUME },
	.record = take_record,
	.end = end,
	.deinit = deinit,
};
