/*
 * The `losses` table, and the warnings that go with it.
 *
 * A ring announces what it dropped in a LOST record, when it next has room. At exit perf reads the
 * same drops again from each descriptor, and appends them as LOST_SAMPLES records without a time.
 * So only the excess of that second report is a further loss: one that no ring lived to announce.
 */
#include "converter/details/sideband/sideband.h"

struct event_losses {
	uint64_t reported_at_exit, in_hardware;
	uint64_t spells, throttled_ns;
};

struct loss {
	const char *kind;
	int64_t event;
	struct value time, cpu, duration;
	uint64_t count;
};

struct losses {
	struct prec_map throttled; /* Spells that have not ended, by stream id. */
	uint64_t in_rings, in_hardware, reported_at_exit, throttled_ns;
	struct event_losses events[];
};

static int add_loss(struct detail_context *ctx, const struct loss *loss, struct prec_error *err)
{
	struct db_losses row = {
		.recording_id = value_id(ctx->recording_id),
		.event_id = detail_event_id(ctx, loss->event),
		.time_ns = loss->time,
		.cpu = loss->cpu,
		.kind = value_string(loss->kind),
		.count = value_int(loss->count),
		.duration_ns = loss->duration,
	};

	return loss->count ? ROW_ADD(ctx->db, &row, err) : 0;
}

static struct loss loss_of(const struct detail_context *ctx, const struct prec_record *record,
			   const char *kind, uint64_t count)
{
	const struct prec_id *id = prec_events_find_id(ctx->events, record->sideband.id);
	struct loss loss = { .kind = kind,
			     .event = id ? (int64_t)id->event : record->event,
			     .time = detail_time(record),
			     .cpu = detail_cpu(record),
			     .count = count };

	if (loss.cpu.type == VALUE_NULL && id)
		loss.cpu = value_int_if(id->cpu >= 0, id->cpu);
	return loss;
}

static int take_lost_samples(struct losses *l, struct detail_context *ctx,
			     const struct prec_record *record, struct prec_error *err)
{
	struct loss loss = loss_of(ctx, record, "hardware", record->sideband.lost);
	enum prec_lost_samples cause = prec_lost_samples(ctx->events, record);

	if (cause == PREC_LOST_BY_FILTER) {
		loss.kind = "filter";
	} else if (cause == PREC_LOST_AT_EXIT) {
		l->reported_at_exit += loss.count;
		if (record->event >= 0)
			l->events[record->event].reported_at_exit += loss.count;
		return 0;
	} else {
		l->in_hardware += loss.count;
		if (record->event >= 0)
			l->events[record->event].in_hardware += loss.count;
	}
	return add_loss(ctx, &loss, err);
}

static int add_spell(struct losses *l, struct detail_context *ctx, const struct loss *spell,
		     struct prec_error *err)
{
	if (spell->event >= 0 && (size_t)spell->event < ctx->events->count) {
		l->throttled_ns += spell->duration.integer;
		l->events[spell->event].spells++;
		l->events[spell->event].throttled_ns += spell->duration.integer;
	}
	return add_loss(ctx, spell, err);
}

static int take_throttle(struct losses *l, struct detail_context *ctx,
			 const struct prec_record *record, struct prec_error *err)
{
	const struct prec_sideband *body = &record->sideband;
	struct loss *spell = state_find(&l->throttled, body->stream_id);

	if (spell && record->type == PERF_RECORD_UNTHROTTLE &&
	    body->time >= (uint64_t)spell->time.integer)
		spell->duration = value_int(body->time - (uint64_t)spell->time.integer);
	if (spell && add_spell(l, ctx, spell, err))
		return -1;
	state_drop(&l->throttled, body->stream_id);
	if (record->type == PERF_RECORD_UNTHROTTLE)
		return 0;

	spell = state_get(&l->throttled, body->stream_id, sizeof(*spell), err);
	if (!spell)
		return -1;
	*spell = loss_of(ctx, record, "throttle", 1);
	spell->time = value_int(body->time);
	return 0;
}

static int take_record(void *state, struct detail_context *ctx, const struct prec_record *record,
		       struct prec_error *err)
{
	struct losses *l = state;

	if (record->type == PERF_RECORD_LOST_SAMPLES)
		return take_lost_samples(l, ctx, record, err);
	if (record->type != PERF_RECORD_LOST)
		return take_throttle(l, ctx, record, err);

	struct loss loss = loss_of(ctx, record, "ring", record->sideband.lost);

	l->in_rings += loss.count;
	return add_loss(ctx, &loss, err);
}

double losses_time(const void *state, double interval_ns)
{
	const struct losses *l = state;
	uint64_t in_rings = l->in_rings > l->reported_at_exit ? l->in_rings : l->reported_at_exit;

	return interval_ns * ((double)in_rings + (double)l->in_hardware) + (double)l->throttled_ns;
}

static int add_unannounced(struct losses *l, struct detail_context *ctx, struct prec_error *err)
{
	if (l->reported_at_exit <= l->in_rings)
		return 0;
	struct loss loss = { .kind = "ring",
			     .event = -1,
			     .count = l->reported_at_exit - l->in_rings };

	for (size_t i = 0; i < ctx->events->count; i++)
		if (l->events[i].reported_at_exit == l->reported_at_exit)
			loss.event = (int64_t)i;
	l->in_rings = l->reported_at_exit;
	return add_loss(ctx, &loss, err);
}

static int warn_of_throttling(const struct losses *l, struct detail_context *ctx,
			      struct prec_error *err)
{
	for (size_t i = 0; i < ctx->events->count; i++) {
		const struct event_losses *event = &l->events[i];
		const char *name = ctx->events->items[i].name;

		if (DETAIL_PROBLEM(ctx, err, PROBLEM_WARNING, throttled, name, event->spells,
				   "the kernel throttled %s %llu times, for at least %.1f ms "
				   "without samples; sample less often (-F or -c)",
				   name ? name : "an event", (unsigned long long)event->spells,
				   (double)event->throttled_ns / 1e6))
			return -1;
	}
	return 0;
}

static int end(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct losses *l = state;
	const struct loss *spell;

	for (size_t position = 0; (spell = state_next(&l->throttled, &position));)
		if (add_spell(l, ctx, spell, err))
			return -1;
	/* A kernel can also count the periods that its timer was too slow for as lost. */
	const char *cause = l->in_rings ? "because a ring buffer was full"
					: "in a full ring buffer, or to too short a period";

	if (add_unannounced(l, ctx, err))
		return -1;
	if (DETAIL_PROBLEM(ctx, err, PROBLEM_WARNING, lost_records, NULL, l->in_rings,
			   "%llu records were lost %s; record with larger rings (-m) or fewer "
			   "samples (-F or -c)",
			   (unsigned long long)l->in_rings, cause))
		return -1;
	/* On a busy virtual machine the timer misses a few at any rate. */
	bool is_material = l->in_hardware > ctx->conversion->samples / 100;

	for (size_t i = 0; i < ctx->events->count; i++)
		is_material |= l->events[i].in_hardware > ctx->conversion->events[i].samples / 100;
	if (DETAIL_PROBLEM(ctx, err, is_material ? PROBLEM_WARNING : PROBLEM_NOTE, lost_samples,
			   NULL, l->in_hardware,
			   "the PMU dropped, or the timer was too late for, %llu samples; "
			   "sample less often (-F or -c), or fewer precise events at once",
			   (unsigned long long)l->in_hardware))
		return -1;
	return warn_of_throttling(l, ctx, err);
}

static void deinit(void *state)
{
	states_free(&((struct losses *)state)->throttled);
}

const struct detail_handler losses_handler = {
	.state_size = sizeof(struct losses),
	.event_size = sizeof(struct event_losses),
	.types = { PERF_RECORD_LOST, PERF_RECORD_LOST_SAMPLES, PERF_RECORD_THROTTLE,
		   PERF_RECORD_UNTHROTTLE },
	.record = take_record,
	.end = end,
	.deinit = deinit,
};
