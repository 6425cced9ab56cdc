/*
 * The kernel's walk is done again in the copy, which tells where on the stack each entry was.
 * Equal addresses would prove nothing, since functions recur.
 */
#include "converter/unwind/join.h"

size_t join_chain(struct prec_words chain, uint64_t fp, struct stack_copy *stack,
		  struct frame_anchor last, bool *is_shown)
{
	uint64_t fp_slot = 0;
	size_t next = 1;

	while (next < chain.count && fp > fp_slot && fp >= stack->address &&
	       fp < last.origin.return_slot) {
		fp_slot = fp;
		if (!stack_read(stack, fp_slot, &fp))
			fp = 0;
		next++;
	}
	/* Go's rules do not follow the frame pointer, but only the return address beside it. */
	*is_shown = fp_slot == last.origin.fp_slot || (fp && fp == last.fp) ||
		    (fp_slot && fp_slot + stack->word_size == last.origin.return_slot);
	return next;
}
