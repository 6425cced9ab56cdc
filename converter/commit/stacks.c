/* From the walker's frames to ids. A chain that was seen before costs one look-up. */
#include "converter/commit/commit.h"

/* Give a stack's frames and the stack their ids, and tell the index of its tally. */
static int add_stack(struct commit *commit, const struct stack_request *request,
		     const struct sample_stack *stack, uint32_t *ret, struct prec_error *err)
{
	struct conversion_output *output = commit->conversion.output;
	struct tally model = {
		.event = (uint16_t)request->record->event,
		.is_probed = stack->is_probed,
		.in_kernel = stack->sites->space == SPACE_KERNEL,
	};
	size_t count = 0;

	for (size_t i = 0; i < stack->count; i++) {
		struct place place;

		if (catalog_place(&output->catalog, &stack->sites[i], &place, err))
			return -1;
		if (!prec_grow(commit->frames, commit->frame_capacity, count + place.count))
			return prec_fail_memory(err);
		for (uint32_t j = 0; j < place.count; j++)
			commit->frames[count++] = output->catalog.place_frames[place.first + j];
		if (stack->sites[i].gap)
			commit->frames[count - 1] |= FRAME_GAP;
		if (&stack->sites[i] == stack->culprit)
			model.culprit_id = place.symbol_id;
	}
	model.frame_id = commit->frames[0] & ~FRAME_GAP;
	if (tree_stack(&output->tree, commit->frames, count, stack->status, &model.stack_id, err))
		return -1;
	return tallies_find(&commit->conversion.tallies, &model, ret, err);
}

int stacks_find_tally(struct commit *commit, struct queued_sample *queued, struct prec_error *err)
{
	const uint32_t *known = chain_cache_find(&commit->chains, queued->hash);
	struct sample_stack stack;

	queued->tally = known ? *known : NO_TALLY;
	if (known)
		return 0;
	if (walker_frames(&commit->conversion.walker, &queued->request, &stack, err) ||
	    (stack.count && add_stack(commit, &queued->request, &stack, &queued->tally, err)))
		return -1;
	if (!stack.depends_on_time &&
	    !chain_cache_add(&commit->chains, queued->hash, queued->tally))
		return prec_fail_memory(err);
	return 0;
}
