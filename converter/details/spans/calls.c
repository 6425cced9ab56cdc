#include "converter/details/spans/calls.h"

#include "converter/details/spans/inside.h"
#include "libformat/record/hits.h"

enum {
	/* A goroutine's stack is a multiple of this. Only so much of its top is looked for. */
	PIECE_BITS = 11,
	MAX_PIECES = 256,
	/* arm64 may sign a return address in the bits above these. */
	ADDRESS_BITS = 48,
};

struct call_hit_values {
	const struct call_event *event;
	const struct prec_sample *sample;
	struct span_lane *lane;
	uint64_t place; /* Its trace, its stack and its depth, as one number. */
	uint64_t return_address;
	int64_t depth;
};

int calls_describe(struct call_event *event, const struct detail_context *ctx, size_t index,
		   struct prec_error *err)
{
	static const char *const values[SYM_ARGUMENTS] = { "v1", "v2", "v3", "v4", "v5", "v6" };
	const struct prec_event *own = &ctx->events->items[index];
	const struct trace_format *format = &event->format;

	if (!(own->flags & PREC_EVENT_CALLS) || !own->format)
		return 0;
	int usable = trace_format_init(&event->format, own->format, ctx->events->big_endian,
				       sizeof(uint64_t), err);

	if (usable <= 0)
		return usable;
	event->name = own->name;
	event->kind = trace_format_find(format, "kind", TRACE_INTEGER);
	event->sp = trace_format_find(format, "sp", TRACE_INTEGER);
	event->return_address = trace_format_find(format, "ra", TRACE_INTEGER);
	event->goroutine = trace_format_find(format, "g", TRACE_INTEGER);
	event->bottom = trace_format_find(format, "bottom", TRACE_INTEGER);
	event->top = trace_format_find(format, "top", TRACE_INTEGER);
	for (size_t i = 0; i < SYM_ARGUMENTS; i++)
		event->values[i] = trace_format_find(format, values[i], TRACE_INTEGER);
	return 0;
}

static uint64_t field_of(const struct call_hit_values *hit, const struct trace_field *field)
{
	return (uint64_t)trace_field_value(field, hit->sample->raw).integer;
}

static struct value typed(const struct call_hit_values *hit, struct sym_integer type)
{
	if (!type.size)
		return value_null();
	unsigned unused = 64 - 8 * type.size;
	uint64_t bits = field_of(hit, hit->event->values[type.place]) << unused;

	return value_int(type.is_signed ? (int64_t)bits >> unused : (int64_t)(bits >> unused));
}

/* Each function's is looked up once. NULL on failure. */
static const struct sym_signature *signature_of(struct call_follower *follower,
						struct conversion *c, int64_t function_id,
						uint64_t entry, struct prec_error *err)
{
	struct sym_signature *signature = state_find(&follower->signatures, function_id);

	if (signature)
		return signature;
	signature = state_get(&follower->signatures, function_id, sizeof(*signature), err);
	return signature && !conversion_signature(c, function_id, entry, signature, err) ? signature
											 : NULL;
}

static int follow_goroutine(struct call_follower *follower, struct open_spans *open,
			    struct call_hit_values *hit, struct prec_error *err)
{
	uint64_t bottom = field_of(hit, hit->event->bottom), top = field_of(hit, hit->event->top);
	struct span_lane *lane =
		state_get(&open->goroutines,
			  spans_in_process(open->ctx, field_of(hit, hit->event->goroutine)),
			  sizeof(*lane), err);

	if (!lane)
		return -1;
	hit->lane = lane;
	hit->depth -= (int64_t)top;
	if (lane->count && lane->top == top)
		return 0;
	lane->bottom = bottom;
	lane->top = top;
	for (uint64_t i = 1; i <= MAX_PIECES && i <= (top - bottom) >> PIECE_BITS; i++) {
		uint64_t *owner = prec_map_insert(
			&follower->owners, spans_in_process(open->ctx, (top >> PIECE_BITS) - i));

		if (!owner)
			return prec_fail_memory(err);
		*owner = (uintptr_t)lane;
	}
	return 0;
}

struct span_lane *calls_find_goroutine(const struct call_follower *follower,
				       const struct detail_context *ctx,
				       const struct prec_sample *sample)
{
	uint64_t sp;

	if (!follower->owners.count || !spans_stack_pointer(ctx, sample, &sp))
		return NULL;
	struct span_lane *lane =
		prec_map_get(&follower->owners, spans_in_process(ctx, sp >> PIECE_BITS));

	return lane && sp >= lane->bottom && sp < lane->top ? lane : NULL;
}

/* A call and the one that it has handed on to have the same place. The key is never 0. */
static uint64_t key_of(const struct call_hit_values *hit, bool has_handed_on)
{
	return hit->place << 2 | has_handed_on << 1 | 1;
}

static int set_key(struct open_spans *open, struct open_span *span, uint64_t key,
		   struct prec_error *err)
{
	struct open_span *stale = state_find(&open->calls, key);

	/* One that has just handed on to this call cannot be followed any further. */
	if (stale && (stale->has_handed_on && stale->awaits_entry
			      ? spans_end(open, stale, "tail_call", true, err)
			      : spans_end(open, stale, "unwound", false, err)))
		return -1;
	uint64_t *slot = prec_map_insert(&open->calls, key);

	if (!slot)
		return prec_fail_memory(err);
	*slot = (uintptr_t)span;
	if (span->key)
		prec_map_remove(&open->calls, span->key);
	span->key = key;
	return 0;
}

static bool returns_alike(const struct open_span *span, const struct call_hit_values *hit)
{
	return !((span->return_address ^ hit->return_address) << (64 - ADDRESS_BITS));
}

/*
 * Set aside the calls that lie further in than @hit. At an entry, so does one at the same depth,
 * unless that has handed on, or is this very call under another name. Returns the innermost other.
 */
static struct open_span *leave_inner_calls(struct open_spans *open,
					   const struct call_hit_values *hit, bool is_entry)
{
	for (size_t i = hit->lane->count; i--;) {
		struct open_span *span = hit->lane->spans[i];
		bool is_again = span->entry == hit->sample->ip;
		bool is_level =
			!is_entry ||
			(returns_alike(span, hit) &&
			 (is_again ? span->facts.name != hit->event->name : span->has_handed_on));

		if (!span->key)
			continue;
		if (span->depth > hit->depth || (span->depth == hit->depth && is_level))
			return span;
		spans_set_aside(open, span);
	}
	return NULL;
}

static int enter(struct call_follower *follower, struct open_spans *open,
		 const struct call_hit_values *hit, struct prec_error *err)
{
	struct conversion *c = open->ctx->conversion;
	struct open_span *span = state_find(&open->calls, key_of(hit, false));
	int64_t function_id, caller_id;

	if (span && span->awaits_entry) {
		span->awaits_entry = false;
		return 0;
	}
	struct open_span *outer = leave_inner_calls(open, hit, true);

	if (conversion_function_id(c, hit->sample->ip, &function_id, err) ||
	    conversion_function_id(c, hit->return_address - 1, &caller_id, err))
		return -1;
	if (outer && caller_id && outer->facts.function_id == caller_id)
		outer->facts.seen_ns = c->time_ns;
	const struct sym_signature *signature =
		signature_of(follower, c, function_id, hit->sample->ip, err);

	span = signature ? spans_begin(open, hit->lane, hit->event->name, err) : NULL;
	if (!span)
		return -1;
	span->facts.function_id = function_id;
	span->facts.caller_id = caller_id;
	for (size_t i = 0; i < SYM_ARGUMENTS; i++)
		span->facts.arguments[i] = typed(hit, signature->arguments[i]);
	span->result_type = signature->result;
	span->entry = hit->sample->ip;
	span->return_address = hit->return_address;
	span->depth = hit->depth;
	return set_key(open, span, key_of(hit, false), err) ||
			       (hit->lane->task && spans_note_slot(open, span, err))
		       ? -1
		       : 0;
}

/* If no jump has led here, the call that had handed on is over, and this one is another's. */
static int enter_delegate(struct open_spans *open, const struct call_hit_values *hit,
			  struct prec_error *err)
{
	struct open_span *span = state_find(&open->calls, key_of(hit, true));

	if (span && !span->awaits_entry)
		return spans_end(open, span, "unwound", false, err);
	if (span)
		span->awaits_entry = false;
	return 0;
}

/* A delegate has other callers too, whose calls are no spans. */
static int leave(struct open_spans *open, const struct call_hit_values *hit, enum call_hit kind,
		 struct prec_error *err)
{
	bool is_delegate = kind >= HIT_DELEGATE_RETURN;
	bool returns = kind == HIT_RETURN || kind == HIT_DELEGATE_RETURN;
	struct open_span *span = state_find(&open->calls, key_of(hit, is_delegate));

	if (is_delegate && (!span || !returns_alike(span, hit)))
		return 0;
	if (!span)
		return kind == HIT_RESTART
			       ? 0
			       : spans_complete(open, NULL, hit->event->name, value_null(), 0, err);
	if (span->lane == hit->lane)
		leave_inner_calls(open, hit, false);
	else
		spans_set_aside(open, span);
	if (returns)
		return spans_complete(open, span, NULL, typed(hit, span->result_type), 0, err);
	if (kind == HIT_TAIL_CALL || kind == HIT_DELEGATE_TAIL_CALL)
		return spans_end(open, span, "tail_call", true, err);
	span->facts.seen_ns = open->ctx->conversion->time_ns;
	span->awaits_entry = true;
	span->has_handed_on = kind != HIT_RESTART;
	return kind == HIT_HAND_ON ? set_key(open, span, key_of(hit, true), err) : 0;
}

int calls_take_hit(struct call_follower *follower, struct open_spans *open,
		   const struct call_event *event, const struct prec_sample *sample,
		   struct prec_error *err)
{
	struct call_hit_values hit = { .event = event, .sample = sample };
	struct value kind = trace_field_value(event->kind, sample->raw);

	if (kind.type == VALUE_NULL || (uint64_t)kind.integer > HIT_DELEGATE_ENTRY)
		return 0;
	hit.depth = (int64_t)field_of(&hit, event->sp);
	hit.return_address = field_of(&hit, event->return_address);
	hit.lane = spans_thread(open, open->ctx->conversion->origin->task, err);
	if (!hit.lane || (event->goroutine && follow_goroutine(follower, open, &hit, err)))
		return -1;
	uint64_t stack = spans_in_process(open->ctx, field_of(&hit, event->goroutine));

	hit.place =
		prec_mix(prec_mix(stack ^ prec_mix((uintptr_t)event->name)) ^ (uint64_t)hit.depth);
	if (kind.integer == HIT_DELEGATE_ENTRY)
		return enter_delegate(open, &hit, err);
	return kind.integer == HIT_ENTRY ? enter(follower, open, &hit, err)
					 : leave(open, &hit, (enum call_hit)kind.integer, err);
}

void calls_deinit(struct call_follower *follower)
{
	states_free(&follower->signatures);
	prec_map_free(&follower->owners);
}
