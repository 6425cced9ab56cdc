/*
 * The `counts` table, with what the `metrics` view needs to know of each event.
 *
 * Counts come as differences already, and all those of one interval with one time. What is added
 * here is the estimate for a counter that had to share the PMU.
 */
#include "converter/details/counters/counters.h"
#include "libformat/record/names.h"

struct counted_event {
	const char *quantity; /* NULL if no metric uses it, or an earlier event counts it. */
	char modes[4];	      /* Empty for all. */
	bool multiplexed;     /* Whether time that it did not run was time that it missed. */
};

struct counts {
	uint64_t start_ns, end_ns; /* Of the interval in hand. */
	bool start_known;
	uint64_t unknown;
	struct counted_event events[];
};

/* The events that the metrics view uses. It knows both of the first two as "clock". */
static const char *const quantities[] = {
	"task-clock",
	"cpu-clock",
	"context-switches",
	"cpu-migrations",
	"page-faults",
	"cycles",
	"instructions",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"branches",
	"branch-misses",
	"cache-references",
	"cache-misses",
	"L1-dcache-loads",
	"L1-dcache-load-misses",
	"L1-icache-loads",
	"L1-icache-load-misses",
	"LLC-loads",
	"LLC-load-misses",
	"dTLB-loads",
	"dTLB-load-misses",
	"iTLB-loads",
	"iTLB-load-misses",
};

/* On a hybrid CPU, the PMU of the kind of core that a generic event counts on; else 0. */
static uint32_t core_pmu(const struct prec_attr *attr)
{
	bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;

	return generic ? attr->config >> PREC_CONFIG_PMU_SHIFT : 0;
}

static struct counted_event describe(const struct prec_event *event, bool per_task)
{
	const struct prec_attr *attr = &event->attr;
	struct counted_event counted = { 0 };
	uint64_t pmu_bits = (uint64_t)core_pmu(attr) << PREC_CONFIG_PMU_SHIFT, config;
	uint32_t type;
	size_t length = 0;

	if (event->flags & PREC_EVENT_TOOL)
		return counted;
	/* A thread that runs on one kind of core is enabled, but not running, on the other. */
	counted.multiplexed =
		attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
		attr->type != PERF_TYPE_BREAKPOINT && !(event->flags & PREC_EVENT_SNAPSHOT) &&
		!(core_pmu(attr) && per_task);
	for (size_t i = 0; i < PREC_COUNT_OF(quantities); i++)
		if (prec_event_lookup(quantities[i], &type, &config) == PREC_MATCH_FOUND &&
		    attr->type == type && attr->config == (config | pmu_bits))
			counted.quantity = strstr(quantities[i], "clock") ? "clock" : quantities[i];

	if (!counted.quantity || !strcmp(counted.quantity, "clock") ||
	    !(attr->exclude_user || attr->exclude_kernel || attr->exclude_hv))
		return counted;
	if (!attr->exclude_user)
		counted.modes[length++] = 'u';
	if (!attr->exclude_kernel)
		counted.modes[length++] = 'k';
	if (!attr->exclude_hv)
		counted.modes[length] = 'h';
	return counted;
}

static int begin(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct counts *c = state;
	struct prec_intern seen = { 0 };
	int is_first = 0;

	c->start_known = prec_definitions_number(ctx->defs, PREC_FACT_START_NS, &c->start_ns);
	c->end_ns = c->start_ns;
	for (size_t i = 0; i < ctx->events->count && is_first >= 0; i++) {
		const struct prec_event *event = &ctx->events->items[i];
		struct counted_event *counted = &c->events[i];

		*counted = describe(event, ctx->traits[i].per_task);
		if (!counted->quantity)
			continue;
		is_first = detail_is_first(&seen, err, "%s %s %u %s", counted->quantity,
					   counted->modes, core_pmu(&event->attr),
					   event->cgroup ? event->cgroup : "");
		if (!is_first)
			counted->quantity = NULL;
	}
	prec_intern_free(&seen);
	return is_first < 0 ? -1 : 0;
}

static int64_t estimate(uint64_t value, uint64_t enabled, uint64_t running)
{
	if (running >= enabled)
		return value;
	long double scaled = (long double)value * enabled / running + 0.5L;

	return scaled < (long double)INT64_MAX ? (int64_t)scaled : INT64_MAX;
}

/* Complete @row, which has what was read from event number @index, and add it. */
static int add_count(struct counts *c, struct detail_context *ctx, int64_t index,
		     struct db_count_rows *row, bool may_scale, struct prec_error *err)
{
	row->event_id = detail_event_id(ctx, index);
	if (row->event_id.type == VALUE_NULL) {
		c->unknown++;
		return 0;
	}
	const struct counted_event *event = &c->events[index];
	bool ran = row->running_ns.integer != 0;

	if (!ran && !row->value.integer && row->running_ns.type != VALUE_NULL &&
	    !(ctx->events->items[index].flags & PREC_EVENT_TOOL))
		row->value = value_null();
	row->estimate = row->value;
	if (ran && may_scale && event->multiplexed)
		row->estimate.integer = estimate(row->value.integer, row->enabled_ns.integer,
						 row->running_ns.integer);
	row->recording_id = value_id(ctx->recording_id);
	row->quantity = value_string(event->quantity);
	row->modes = value_string(event->modes[0] ? event->modes : NULL);
	return ROW_ADD(ctx->db, row, err);
}

static int take_interval(struct counts *c, struct detail_context *ctx,
			 const struct prec_record *record, struct prec_error *err)
{
	const struct prec_sideband *body = &record->sideband;
	/* A sampling run's total can reach back into files that were rotated away. */
	bool is_total = body->flags & PREC_COUNT_SAMPLED;

	if (!is_total && body->time > c->end_ns) {
		c->start_known |= c->end_ns != c->start_ns;
		c->start_ns = c->end_ns;
		c->end_ns = body->time;
	}
	struct db_count_rows row = {
		.time_ns = value_int(body->time),
		.interval_ns = value_int_if(!is_total && c->start_known, c->end_ns - c->start_ns),
		.cpu = value_int_if(body->cpu >= 0, body->cpu),
		.tid = value_int_if(body->tid >= 0, body->tid),
		.value = value_int(body->value),
		.enabled_ns = value_int(body->enabled),
		.running_ns = value_int(body->running),
	};

	return add_count(c, ctx, body->event, &row, true, err);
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
		if (add_count(c, ctx, event_of_reading(ctx, record, read, i), &row, false, err))
			return -1;
	}
	return 0;
}

static int take_record(void *state, struct detail_context *ctx, const struct prec_record *record,
		       struct prec_error *err)
{
	return record->type == PERF_RECORD_READ ? take_totals(state, ctx, record, err)
						: take_interval(state, ctx, record, err);
}

static int end(void *state, struct detail_context *ctx, struct prec_error *err)
{
	const struct counts *c = state;

	return DETAIL_PROBLEM(ctx, err, PROBLEM_NOTE, unknown_counter, "counts", c->unknown,
			      "%llu counts are of counters that the recording does not define",
			      (unsigned long long)c->unknown);
}

const struct detail_handler counts_handler = {
	.state_size = sizeof(struct counts),
	.event_size = sizeof(struct counted_event),
	.begin = begin,
	.types = { PREC_RECORD_COUNT, PERF_RECORD_READ },
	.record = take_record,
	.end = end,
};
