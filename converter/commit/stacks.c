/* From the walker's frames to ids. A chain that was seen before costs one look-up. */
#include "converter/commit/commit.h"

#define CACHE_LINE_BYTES 64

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
	struct place place;

	for (size_t i = 0; i < stack->count; i++) {
		if (catalog_place(&output->catalog, &stack->sites[i], &place, err))
			return -1;
		if (!prec_grow(commit->frames, commit->frame_capacity, count + place.count))
			return prec_fail_memory(err);
		for (uint32_t j = 0; j < place.count; j++)
			commit->frames[count++] = output->catalog.place_frames[place.first + j];
		if (stack->sites[i].gap)
			commit->frames[count - 1] |= FRAME_GAP;
	}
	if (stack->culprit && catalog_place(&output->catalog, stack->culprit, &place, err))
		return -1;
	model.culprit_id = stack->culprit ? place.symbol_id : 0;
	model.frame_id = commit->frames[0] & ~FRAME_GAP;
	if (tree_stack(&output->tree, commit->frames, count, stack->status, &model.stack, err))
		return -1;
	return tallies_find(&commit->conversion.tallies, &model, ret, err);
}

int stacks_hash(struct stack_walker *walker, struct queued_record *sample, struct prec_error *err)
{
	sample->request.unwound = (struct unwind_result){ 0 };
	if (walker_unwind(walker, &sample->request, err))
		return -1;
	sample->hash = walker_hash(&sample->request);
	return 0;
}

/*
 * Finding a known chain and adding to its tally are two cache misses, which would cost more than
 * all the rest. So all the samples go through each step together, and their misses overlap.
 */
void stacks_recall(struct commit *commit, struct queued_record *items, size_t count)
{
	for (size_t i = 0; i < count && commit->chains.capacity; i++) {
		if (!items[i].is_hashed)
			continue;
		const char *home = (const char *)chain_cache_home(&commit->chains, items[i].hash);

		__builtin_prefetch(home);
		__builtin_prefetch(home + CACHE_LINE_BYTES);
	}
	for (struct queued_record *at = items; at < items + count; at++) {
		const uint32_t *known =
			at->is_hashed ? chain_cache_find(&commit->chains, at->hash) : NULL;

		at->has_tally = known;
		at->tally = known ? *known : NO_TALLY;
		if (at->tally != NO_TALLY) {
			__builtin_prefetch(&commit->conversion.tallies.items[at->tally].samples);
			__builtin_prefetch(&commit->conversion.tallies.items[at->tally].frame_id);
		}
	}
}

int stacks_find_tally(struct commit *commit, struct queued_record *sample, struct prec_error *err)
{
	if (!sample->is_hashed && stacks_hash(&commit->conversion.walker, sample, err))
		return -1;
	const uint32_t *known = chain_cache_find(&commit->chains, sample->hash);
	struct sample_stack stack;

	sample->tally = known ? *known : NO_TALLY;
	if (known)
		return 0;
	if (walker_frames(&commit->conversion.walker, &sample->request, &stack, err) ||
	    (stack.count && add_stack(commit, &sample->request, &stack, &sample->tally, err)))
		return -1;
	if (!stack.depends_on_time &&
	    !chain_cache_add(&commit->chains, sample->hash, sample->tally))
		return prec_fail_memory(err);
	return 0;
}
