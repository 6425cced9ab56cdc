#include "libformat/perfdata/pruned.h"

#include "libformat/base/limits.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

/* `sig_data` holds, from the top, a byte of MARK, a byte of flags, and the asked user registers. */
#define ASKED_REGISTERS ((1ull << FLAGS_SHIFT) - 1)

enum {
	MARK = 'R',
	MARK_SHIFT = 56,
	FLAGS_SHIFT = 48,
	CARRIED_FLAGS = PREC_EVENT_PRUNED | PREC_EVENT_UNWIND_REGS | PREC_EVENT_OFF_CPU,
	/* Without frame pointers a chain can have a caller or two by chance. */
	CHANCE_CALLERS = 2,
	LARGE_FRAME_BYTES = 1024,
	/* The marker, and the address that was running. */
	BEFORE_CALLERS = 2,
};

void prec_pd_mark_attr(const struct prec_definitions *defs, const struct prec_event *event,
		       struct prec_attr *attr)
{
	uint64_t asked = 0, flags = event->flags & CARRIED_FLAGS;

	if (!(flags & PREC_EVENT_PRUNED))
		return;
	prec_definitions_number(defs, PREC_FACT_USER_REGS, &asked);
	attr->sig_data =
		(uint64_t)MARK << MARK_SHIFT | flags << FLAGS_SHIFT | (asked & ASKED_REGISTERS);
}

int prec_pd_unmark_event(struct prec_definitions *defs, size_t index, struct prec_error *err)
{
	struct prec_event event = defs->events.items[index];
	uint64_t mark = event.attr.sig_data, asked = mark & ASKED_REGISTERS;
	char text[24];

	if (event.attr.sigtrap || mark >> MARK_SHIFT != MARK)
		return 0;
	event.flags |= mark >> FLAGS_SHIFT & CARRIED_FLAGS;
	event.attr.sig_data = 0;
	event.stored_attr.size = 0;
	snprintf(text, sizeof(text), "%" PRIu64, asked);
	if (asked && prec_definitions_set_fact(defs, PREC_FACT_USER_REGS, text, err))
		return -1;
	return prec_events_set(&defs->events, index, &event, err);
}

/*
 * Whether the code keeps frame pointers. perf can follow those where it cannot unwind, as in Go and
 * JIT code. A short chain shows it only if the stack seems to end where the chain does.
 */
static bool is_chain_sound(struct prec_words chain, const struct prec_pruned_stack *stack)
{
	if (chain.count > BEFORE_CALLERS + CHANCE_CALLERS || !stack->count)
		return chain.count;
	if (chain.count < BEFORE_CALLERS + CHANCE_CALLERS)
		return false;
	for (size_t i = 0; i + 1 < stack->count; i++)
		if (prec_pruned_value(stack, i) == prec_word(chain, chain.count - 1))
			return prec_pruned_offset(stack, i + 1) - prec_pruned_offset(stack, i) >
			       LARGE_FRAME_BYTES;
	return true;
}

/* Up to the last kept word, and one more: perf does not read a copy's last word. */
static void put_dense_words(const struct prec_pruned_stack *stack, size_t limit,
			    struct prec_buf *out)
{
	size_t end = stack->count ? prec_pruned_offset(stack, stack->count - 1) / 8 * 8 + 16 : 8;

	prec_buf_zeros(out, MIN(end, limit));
	for (size_t i = 0; i < stack->count && !out->failed; i++) {
		size_t offset = prec_pruned_offset(stack, i);

		if (offset + stack->word_size <= out->size)
			prec_store(out->data + offset, stack->word_size,
				   prec_pruned_value(stack, i), out->big_endian);
	}
}

bool prec_pd_write_dense(const struct prec_sample *sample, uint16_t misc, struct prec_buf *room,
			 struct prec_buf *out)
{
	const struct prec_pruned_stack *stack = &sample->stack.pruned;
	struct prec_words hidden = prec_sample_user_chain(sample);
	bool shows_chain = is_chain_sound(hidden, stack);
	struct prec_sample dense = *sample;

	dense.stack = (struct prec_user_stack){ .size = 8 };
	size_t fixed = MIN(prec_sample_size(&dense), PREC_MAX_RECORD_BYTES);

	room->size = 0;
	put_dense_words(stack, (PREC_MAX_RECORD_BYTES - fixed) / 8 * 8, room);
	size_t used = shows_chain ? 0 : room->size;

	hidden.count = shows_chain ? 0 : hidden.count;
	dense.callchain.count -= hidden.count;
	prec_buf_words(room, hidden);
	prec_buf_u64(room, prec_pruned_head(sample->stack.size, stack->copied, hidden.count,
					    stack->word_size));
	dense.stack =
		(struct prec_user_stack){ room->size, { room->data, used }, .has_rest = true };
	out->failed |= room->failed;
	return !room->failed && prec_sample_write(&dense, misc, out);
}

/* Append the offsets, or else the values, of the words that are not 0. Returns their number. */
static size_t put_kept(struct prec_bytes dense, size_t word_size, bool offsets,
		       struct prec_buf *out)
{
	size_t count = 0;

	for (size_t at = 0; at < dense.size; at += word_size) {
		uint64_t word = prec_load(dense.data + at, word_size, out->big_endian);

		if (word)
			prec_buf_uint(out, offsets ? 2 : word_size, offsets ? at : word);
		count += word != 0;
	}
	return count;
}

bool prec_pd_write_pruned(const struct prec_sample *sample, uint16_t misc, struct prec_buf *room,
			  struct prec_buf *out)
{
	const struct prec_user_stack *stack = &sample->stack;
	struct prec_sample pruned = *sample;
	struct prec_pruned_stack *kept = &pruned.stack.pruned;

	if (!(sample->fields & PERF_SAMPLE_STACK_USER) || kept->word_size || stack->size % 8 ||
	    stack->size == stack->used.size ||
	    !prec_pruned_head_read(prec_load64(stack->used.data + stack->size - 8, out->big_endian),
				   &pruned.stack) ||
	    8 * kept->count >= stack->size - stack->used.size)
		return false;
	struct prec_bytes dense = { stack->used.data, stack->size - 8 - 8 * kept->count };

	room->size = 0;
	if (sample->fields & PERF_SAMPLE_CALLCHAIN)
		prec_buf_words(room, sample->callchain);
	prec_buf_put(room, dense.data + dense.size, 8 * kept->count);
	size_t chain_size = room->size;

	kept->count = put_kept(dense, kept->word_size, true, room);
	put_kept(dense, kept->word_size, false, room);
	out->failed |= room->failed;
	if (room->failed)
		return false;
	pruned.callchain = (struct prec_words){ room->data, chain_size / 8, out->big_endian };
	kept->big_endian = out->big_endian;
	kept->offsets = room->data + chain_size;
	kept->values = kept->offsets + 2 * kept->count;
	return prec_sample_write(&pruned, misc, out);
}
