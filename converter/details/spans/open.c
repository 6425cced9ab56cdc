#include "converter/details/spans/open.h"

#include <stdlib.h>
#include <sys/param.h>

#include "converter/details/pairs/held.h"

enum {
	RECENT_SPANS = 4096
};

static int write_span(void *state, struct detail_context *ctx, const void *pair,
		      struct prec_error *err)
{
	struct open_spans *open = state;
	const struct span_facts *span = pair;
	struct value seen = value_int((int64_t)span->seen_ns);
	bool has_start = span->start_ns.type != VALUE_NULL;
	bool is_certain =
		!has_start || span->is_decoded ||
		(!span->was_unseen &&
		 sight_is_unbroken(&open->sight, ctx->holes, span->began, span->ended,
				   span->is_complete && sight_is_brief(span->start_ns, seen)));
	int64_t length = is_certain ? seen.integer - span->start_ns.integer : 0;
	bool is_timed = has_start && is_certain && span->is_complete;
	bool is_split = is_timed && span->off_cpu_ns.type != VALUE_NULL;
	struct db_spans row = {
		.id = value_id(span->id),
		.name = value_string(span->name),
		.thread_id = detail_thread_id(ctx, span->task),
		.start_ns = span->start_ns,
		.duration_ns = value_int_if(is_timed, length),
		.result = is_certain ? span->result : value_null(),
		.parent_id = value_id(span->parent_id),
		.status = value_string(is_certain ? span->status : "uncertain"),
		.recording_id = value_id(ctx->recording_id),
		.pid = value_int(span->task->pid),
		.tid = value_int(span->task->tid),
		.comm = value_string(span->comm),
		.on_cpu_ns = value_int_if(is_split, length - span->off_cpu_ns.integer),
		.off_cpu_ns = is_split ? span->off_cpu_ns : value_null(),
		.at_least_ns = value_int_if(has_start && !is_timed, length),
		.function_id = value_id(span->function_id),
		.caller_id = value_id(span->caller_id),
		.sample_id = value_id(span->sample_id),
		.end_sample_id = value_id(is_certain ? span->end_sample_id : 0),
	};

	memcpy(&row.arg1, span->arguments, sizeof(span->arguments));
	ctx->uncertain_spans += !is_certain;
	ctx->conversion->spans++;
	return ROW_ADD(ctx->db, &row, err);
}

static int write_recent(struct open_spans *open, int64_t last_id, struct prec_error *err)
{
	while (open->recent && open->written_id < last_id) {
		const struct span_facts *span = &open->recent[++open->written_id % RECENT_SPANS];

		if (span->id == open->written_id && write_span(open, open->ctx, span, err))
			return -1;
	}
	return 0;
}

/*
 * A trace has millions of calls, and rows are written many times faster in the order of their ids.
 * So each waits for the earlier ones to end, and only the few that last long are held.
 */
static int keep(struct open_spans *open, const struct span_facts *span, struct prec_error *err)
{
	if (!span->is_decoded || span->id <= open->written_id)
		return held_add(open->ctx, write_span, open, span, sizeof(*span), err);
	if (!open->recent && !(open->recent = calloc(RECENT_SPANS, sizeof(*span))))
		return prec_fail_memory(err);
	if (write_recent(open, span->id - RECENT_SPANS, err))
		return -1;
	open->recent[span->id % RECENT_SPANS] = *span;
	return 0;
}

static struct span_facts new_facts(struct open_spans *open, const char *name)
{
	const struct record_origin *origin = open->ctx->conversion->origin;

	return (struct span_facts){ .id = ++open->last_id,
				    .name = name,
				    .comm = origin->comm,
				    .task = origin->task,
				    .seen_ns = open->ctx->conversion->time_ns,
				    .began = open->ctx->holes->now };
}

struct span_lane *spans_thread(struct open_spans *open, const struct task *task,
			       struct prec_error *err)
{
	struct span_lane *lane = state_get(&open->threads, (uint32_t)task->tid, sizeof(*lane), err);

	if (!lane || (lane->task != task && spans_end_lane(open, lane, "exited", err)))
		return NULL;
	lane->task = task;
	return lane;
}

struct open_span *spans_begin(struct open_spans *open, struct span_lane *lane, const char *name,
			      struct prec_error *err)
{
	const struct open_span *parent = spans_innermost(lane);
	struct open_span *span = prec_grow(lane->spans, lane->capacity, lane->count + 1)
					 ? malloc(sizeof(*span))
					 : NULL;

	if (!span) {
		(void)prec_fail_memory(err);
		return NULL;
	}
	/* If it seems to be away, the record of its return is lost. */
	spans_come_back(lane, open->ctx->conversion->time_ns);
	*span = (struct open_span){ new_facts(open, name), lane,
				    .off_cpu_before_ns = lane->off_cpu_ns };
	span->facts.start_ns = value_int((int64_t)span->facts.seen_ns);
	span->facts.parent_id = parent ? parent->facts.id : 0;
	lane->spans[lane->count++] = span;
	return span;
}

int spans_note_slot(struct open_spans *open, struct open_span *call, struct prec_error *err)
{
	call->slot = spans_in_process(open->ctx, (uint64_t)call->depth);
	uint64_t *owner = prec_map_insert(&open->slots, call->slot);

	if (!owner)
		return prec_fail_memory(err);
	*owner = (uintptr_t)call;
	return 0;
}

/* One that began within it and goes on is no child of its. */
void spans_set_aside(struct open_spans *open, struct open_span *span)
{
	struct span_lane *lane = span->lane;
	size_t at = lane ? lane->count : 0;

	while (at && lane->spans[at - 1] != span)
		at--;
	if (!at)
		return;
	if (at < lane->count)
		lane->spans[at]->facts.parent_id = span->facts.parent_id;
	for (lane->count--; at <= lane->count; at++)
		lane->spans[at - 1] = lane->spans[at];
	span->lane = NULL;
	open->set_aside++;
	span->facts.ended = open->ctx->holes->now;
}

int spans_end(struct open_spans *open, struct open_span *span, const char *status, bool is_seen,
	      struct prec_error *err)
{
	struct span_facts *facts = &span->facts;

	facts->status = status;
	if (is_seen) {
		facts->ended = open->ctx->holes->now;
		facts->seen_ns = open->ctx->conversion->time_ns;
	}
	if (facts->is_decoded)
		facts->seen_ns = MAX(span->lane->decoded_ns, (uint64_t)facts->start_ns.integer);
	if (span->lane && span->lane->task && open->has_switches)
		facts->off_cpu_ns =
			value_int((int64_t)(span->lane->off_cpu_ns - span->off_cpu_before_ns));
	spans_set_aside(open, span);
	open->set_aside--;
	if (span->slot && state_find(&open->slots, span->slot) == span)
		prec_map_remove(&open->slots, span->slot);
	if (span->key)
		prec_map_remove(&open->calls, span->key);
	int result = keep(open, facts, err);

	free(span);
	return result;
}

int spans_complete(struct open_spans *open, struct open_span *span, const char *name,
		   struct value result, int64_t sample_id, struct prec_error *err)
{
	struct span_facts alone, *facts = span ? &span->facts : &alone;

	if (!span)
		alone = new_facts(open, name);
	facts->result = result;
	facts->end_sample_id = sample_id;
	facts->is_complete = span;
	facts->status = "unstarted";
	return span ? spans_end(open, span, "complete", true, err)
		    : held_add(open->ctx, write_span, open, facts, sizeof(*facts), err);
}

/* A span between two events is open until the second, unless the first has come again. */
int spans_end_lane(struct open_spans *open, struct span_lane *lane, const char *status,
		   struct prec_error *err)
{
	for (size_t i = lane->count; i--;) {
		struct open_span *span = lane->spans[i];
		const char *own = span->facts.status;

		if (spans_end(open, span, own ? own : status, !span->key && !own, err))
			return -1;
	}
	return 0;
}

static int end_lanes(struct open_spans *open, const struct prec_map *lanes, struct prec_error *err)
{
	struct span_lane *lane;

	for (size_t position = 0; (lane = state_next(lanes, &position));) {
		spans_come_back(lane, open->ctx->conversion->time_ns);
		if (spans_end_lane(open, lane,
				   lane->task && lane->task->exited ? "exited" : "unfinished", err))
			return -1;
	}
	return 0;
}

int spans_end_all(struct open_spans *open, struct prec_error *err)
{
	struct open_span *span;

	if (end_lanes(open, &open->threads, err) || end_lanes(open, &open->goroutines, err))
		return -1;
	for (size_t position = 0; (span = state_next(&open->calls, &position));) {
		span->facts.status = "unwound";
		if (held_add(open->ctx, write_span, open, &span->facts, sizeof(span->facts), err))
			return -1;
	}
	return write_recent(open, open->last_id, err);
}

/* Each event that asks for switch records writes its own. */
void spans_leave(struct span_lane *lane, uint64_t time_ns)
{
	if (!lane->left_ns)
		lane->left_ns = time_ns;
}

void spans_come_back(struct span_lane *lane, uint64_t time_ns)
{
	if (!lane->left_ns)
		return;
	for (size_t i = 0; i < lane->count; i++)
		if (lane->spans[i]->facts.seen_ns == lane->stopped_ns)
			lane->spans[i]->facts.seen_ns = time_ns;
	lane->off_cpu_ns += time_ns - lane->left_ns;
	lane->left_ns = lane->stopped_ns = 0;
}

static void free_lanes(struct prec_map *lanes)
{
	struct span_lane *lane;

	for (size_t position = 0; (lane = state_next(lanes, &position));) {
		for (size_t i = 0; i < lane->count; i++)
			if (!lane->spans[i]->key)
				free(lane->spans[i]);
		free(lane->spans);
	}
	states_free(lanes);
}

void spans_deinit(struct open_spans *open)
{
	free_lanes(&open->threads);
	free_lanes(&open->goroutines);
	states_free(&open->calls);
	prec_map_free(&open->counts);
	prec_map_free(&open->slots);
	free(open->recent);
	prec_intern_free(&open->names);
	sight_deinit(&open->sight);
}
