#include "converter/details/spans/inside.h"

#include <elf.h>

#include "converter/unwind/target.h"

/* How far the probe of an entry can lie past the function's start. */
#define PROLOGUE_BYTES 64

bool spans_stack_pointer(const struct detail_context *ctx, const struct prec_sample *sample,
			 uint64_t *ret)
{
	const struct unwind_target *target =
		unwind_target_for_machine(ctx->arch == ARCH_ARM64 ? EM_AARCH64 : EM_X86_64);

	return sample->fields & PERF_SAMPLE_REGS_USER &&
	       prec_regs_get(&sample->regs_user, target->perf_bits[target->sp], ret);
}

/* Count the frames of each function. */
static int count_frames(struct open_spans *open, uint32_t stack, struct prec_error *err)
{
	const struct stack_tree *tree = &open->ctx->conversion->output->tree;

	prec_map_clear(&open->counts);
	for (uint32_t node = stack ? tree->stacks[stack].node : 0; node;
	     node = tree->nodes[node].parent) {
		uint32_t function = tree_function(tree, tree->nodes[node].frame);
		uint64_t *count = prec_map_insert(&open->counts, function);

		if (!count)
			return prec_fail_memory(err);
		*count += function != 0;
	}
	return 0;
}

static bool shows(const struct open_spans *open, int64_t function_id)
{
	const uint64_t *count = prec_map_find(&open->counts, function_id);

	return count && *count;
}

/* After a jump to another function, or to a rare path of its own, only its caller is there. */
static bool may_be_on_stack(const struct open_spans *open, const struct open_span *call)
{
	return shows(open, call->facts.function_id) || shows(open, call->facts.caller_id) ||
	       !call->facts.caller_id;
}

/*
 * A call that was set aside is going on again if its return address is in the copy, at its place.
 * That could be left over from an exception, so it counts only if no call of the lane has one
 * there.
 */
static struct open_span *find_resumed(const struct open_spans *open,
				      const struct prec_sample *sample, uint64_t sp)
{
	const struct prec_pruned_stack *copy = &sample->stack.pruned;
	struct open_span *found = NULL;

	if (!open->set_aside || !(sample->fields & PERF_SAMPLE_STACK_USER) || !copy->word_size)
		return NULL;
	for (size_t i = 0; i < copy->count; i++) {
		struct open_span *call =
			state_find(&open->slots,
				   spans_in_process(open->ctx, sp + prec_pruned_offset(copy, i)));

		if (!call || call->return_address != prec_pruned_value(copy, i))
			continue;
		if (call->lane)
			return NULL;
		if (!found && shows(open, call->facts.function_id))
			found = call;
	}
	return found;
}

/* Whether a thread at @pc is about to hit the entry of @call again. x86's trap adds 1 to that. */
static bool is_entering(const struct open_span *call, uint64_t pc)
{
	return call->entry + 1 - pc <= PROLOGUE_BYTES;
}

/* With fewer frames of a function than it has open calls, nothing shows which of those are left. */
static void note_seen(struct open_spans *open, const struct span_lane *lane,
		      const struct prec_sample *sample)
{
	struct prec_words chain = prec_sample_user_chain(sample);
	uint64_t pc = chain.count > 1 ? prec_word(chain, 1) : sample->ip;

	for (size_t i = 0; i < lane->count; i++) {
		uint64_t *count = prec_map_find(&open->counts, lane->spans[i]->facts.function_id);

		if (count)
			--*count;
	}
	for (size_t i = 0; i < lane->count; i++) {
		struct open_span *span = lane->spans[i];
		const uint64_t *spare = prec_map_find(&open->counts, span->facts.function_id);

		if (span->key && spare && (int64_t)*spare >= 0 && !is_entering(span, pc))
			span->facts.seen_ns = open->ctx->conversion->time_ns;
	}
}

/* Threads take turns at goroutines, so there a call has to be seen. */
int spans_find_around(struct open_spans *open, struct span_lane *lane,
		      const struct prec_sample *sample, uint32_t stack, struct open_span **ret,
		      struct prec_error *err)
{
	const struct conversion *c = open->ctx->conversion;
	bool is_whole = stack && c->output->tree.stacks[stack].status == UNWIND_COMPLETE;
	uint64_t sp = 0;

	*ret = lane->count && spans_innermost(lane)->facts.is_decoded ? spans_innermost(lane)
								      : NULL;
	if (*ret || (!lane->count && !open->set_aside))
		return 0;
	if (count_frames(open, stack, err))
		return -1;
	if (lane->task && spans_stack_pointer(open->ctx, sample, &sp))
		*ret = find_resumed(open, sample, sp);
	if (*ret) {
		(*ret)->facts.seen_ns = c->time_ns;
		return 0;
	}
	for (size_t i = 0; lane->task && i < lane->count; i++) {
		struct open_span *span = lane->spans[i];

		if (!span->key ||
		    ((uint64_t)span->depth >= sp && (!is_whole || may_be_on_stack(open, span))))
			*ret = span;
	}
	note_seen(open, lane, sample);
	for (size_t i = 0; !lane->task && i < lane->count; i++)
		if (lane->spans[i]->facts.seen_ns == c->time_ns)
			*ret = lane->spans[i];
	return 0;
}
