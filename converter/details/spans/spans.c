/* Follows the records that open and close spans, and says which span each other record is in. */
#include "converter/details/spans/spans.h"

#include <stdio.h>
#include <stdlib.h>

#include "converter/details/spans/calls.h"
#include "converter/details/spans/decoded.h"
#include "converter/details/spans/inside.h"
#include "converter/tables/stored.h"

enum {
	/* Beyond so many, the outermost of the spans between events is taken to have no end. */
	MAX_NESTING = 4096,
};

struct span_event {
	struct call_event calls;
	uint64_t begins, ends; /* A bit for each of `names`. */
	bool has_decoded_calls;
};

struct spans {
	struct open_spans open;
	struct call_follower follower;
	const char *names[PREC_MAX_TRACES];
	bool has_traces;
	size_t event_count;
	struct span_event events[];
};

/* Mark the events whose numbers @text lists, and return what follows the list and its space. */
static const char *take_numbers(struct spans *s, const char *text, size_t trace, bool are_ends)
{
	for (char *end = NULL; !end || *end == ','; text = end + !!*end) {
		unsigned long number = strtoul(text, &end, 10);

		if (end != text && number < s->event_count)
			*(are_ends ? &s->events[number].ends : &s->events[number].begins) |=
				UINT64_C(1) << trace;
	}
	return text;
}

static int begin(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct spans *s = state;

	s->open.ctx = ctx;
	s->event_count = ctx->events->count;
	for (size_t i = 0; i < PREC_MAX_TRACES; i++) {
		char key[32];

		snprintf(key, sizeof(key), PREC_FACT_SPAN "%zu", i);
		const char *text = prec_definitions_fact(ctx->defs, key);

		if (text)
			s->names[i] = take_numbers(s, take_numbers(s, text, i, false), i, true);
	}
	for (size_t i = 0; i < s->event_count; i++) {
		struct span_event *event = &s->events[i];

		s->open.has_switches |= ctx->events->items[i].attr.context_switch;
		if (calls_describe(&event->calls, ctx, i, err))
			return -1;
		event->has_decoded_calls = prec_events_is_decoded(ctx->events, i) &&
					   ctx->events->items[i].flags & PREC_EVENT_CALLS;
		bool is_recorded = event->calls.name || event->begins;

		if (s->has_traces || !(is_recorded || event->has_decoded_calls))
			continue;
		s->has_traces = true;
		ctx->holes->matter |= is_recorded;
		if ((is_recorded && sight_add_event(&s->open.sight, ctx, i, err)) ||
		    stored_last_id(ctx->db, "spans", &s->open.last_id, err))
			return -1;
		ctx->conversion->span_base = s->open.written_id = s->open.last_id;
	}
	return 0;
}

static bool takes_all(const void *state)
{
	return ((const struct spans *)state)->has_traces;
}

static void set_span(struct detail_context *ctx, const struct open_span *span)
{
	ctx->span_id = span ? span->facts.id : 0;
}

/* An end belongs to the latest beginning. */
static struct open_span *find_latest(const struct span_lane *lane, const char *name)
{
	size_t at = lane->count;

	while (at && lane->spans[at - 1]->facts.name != name)
		at--;
	return at ? lane->spans[at - 1] : NULL;
}

static int begin_between(struct spans *s, struct span_lane *lane, const char *name,
			 int64_t sample_id, struct prec_error *err)
{
	if (lane->count >= MAX_NESTING && !lane->spans[0]->key &&
	    spans_end(&s->open, lane->spans[0], "unwound", false, err))
		return -1;
	struct open_span *earlier = find_latest(lane, name);

	/* Unless its end comes after all. */
	if (earlier)
		earlier->facts.status = "unwound";
	struct open_span *span = spans_begin(&s->open, lane, name, err);

	if (!span)
		return -1;
	span->facts.sample_id = sample_id;
	set_span(s->open.ctx, span);
	return 0;
}

/* A goroutine's span lies within any of the thread's own. */
static int place_sample(struct spans *s, struct span_lane *thread, const struct prec_sample *sample,
			uint32_t stack, struct prec_error *err)
{
	struct span_lane *goroutine = calls_find_goroutine(&s->follower, s->open.ctx, sample);
	struct open_span *outer, *inner = NULL;

	if (spans_find_around(&s->open, thread, sample, stack, &outer, err) ||
	    (goroutine && spans_find_around(&s->open, goroutine, sample, stack, &inner, err)))
		return -1;
	thread->stopped_in = outer ? outer->facts.id : 0;
	set_span(s->open.ctx, inner ? inner : outer);
	return 0;
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *record,
		       const struct sample_keys *keys, struct prec_error *err)
{
	struct spans *s = state;
	const struct span_event *event = &s->events[record->event];

	ctx->span_id = 0;
	if (!keys->task || keys->task->tid <= 0 || ctx->conversion->origin->has_exited)
		return 0;
	if (event->calls.name)
		return calls_take_hit(&s->follower, &s->open, &event->calls, &record->sample, err);
	struct span_lane *lane = spans_thread(&s->open, keys->task, err);

	if (lane && event->has_decoded_calls)
		return decoded_take_call(&s->open, lane, &record->sample, err);
	if (!lane || place_sample(s, lane, &record->sample, keys->stack, err))
		return -1;
	lane->stopped_ns =
		ctx->events->items[record->event].flags & PREC_EVENT_OFF_CPU ? record->time : 0;
	for (uint64_t rest = event->ends; rest; rest &= rest - 1) {
		const char *name = s->names[__builtin_ctzll(rest)];

		if (spans_complete(&s->open, find_latest(lane, name), name, value_null(), keys->id,
				   err))
			return -1;
	}
	for (uint64_t rest = event->begins; rest; rest &= rest - 1)
		if (begin_between(s, lane, s->names[__builtin_ctzll(rest)], keys->id, err))
			return -1;
	return 0;
}

static void take_unseen(struct spans *s, const struct prec_sideband *body)
{
	struct span_lane *lane;
	struct open_span *span;

	for (size_t position = 0; (lane = state_next(&s->open.threads, &position));)
		for (size_t i = 0; i < lane->count && sight_loses(body, lane->task); i++)
			lane->spans[i]->facts.was_unseen = true;
	/* These can move to any thread of their process. */
	for (size_t position = 0; (span = state_next(&s->open.calls, &position));)
		span->facts.was_unseen |= !span->lane || !span->lane->task;
}

static int take_record(void *state, struct detail_context *ctx, const struct prec_record *record,
		       struct prec_error *err)
{
	struct spans *s = state;
	bool is_exit = record->type == PERF_RECORD_EXIT;
	struct span_lane *lane = state_find(
		&s->open.threads, (uint32_t)(is_exit ? record->sideband.tid : record->sample.tid));

	ctx->span_id = 0;
	if (record->type == PREC_RECORD_UNSEEN)
		take_unseen(s, &record->sideband);
	if (record->type == PREC_RECORD_UNSEEN || !lane)
		return 0;
	if (is_exit)
		return spans_end_lane(&s->open, lane, "exited", err);
	set_span(ctx, lane->task == ctx->conversion->origin->task ? spans_innermost(lane) : NULL);
	if (lane->stopped_ns)
		ctx->span_id = lane->stopped_in;
	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
		spans_leave(lane, record->time);
	else
		spans_come_back(lane, record->time);
	return 0;
}

static int end(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct spans *s = state;

	(void)ctx;
	return spans_end_all(&s->open, err);
}

static void deinit(void *state)
{
	struct spans *s = state;

	for (size_t i = 0; i < s->event_count; i++)
		trace_format_deinit(&s->events[i].calls.format);
	calls_deinit(&s->follower);
	spans_deinit(&s->open);
}

const struct detail_handler spans_handler = {
	.state_size = sizeof(struct spans),
	.event_size = sizeof(struct span_event),
	.begin = begin,
	.takes_all = takes_all,
	.sample = take_sample,
	.types = { PERF_RECORD_SWITCH, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_EXIT,
		   PREC_RECORD_UNSEEN },
	.record = take_record,
	.end = end,
	.deinit = deinit,
};
