/* Where the kernel's frame-pointer chain takes over from unwinding that has stopped. */
#pragma once

#include "converter/unwind/state.h"
#include "libformat/base/bytes.h"

/* What tells whether a frame lies on the chain. */
struct frame_anchor {
	uint64_t fp; /* Its frame pointer; 0 if that is unknown. */
	struct frame_origin origin;
};

/*
 * The index of the first entry of @chain that lies beyond the frame @last, or the chain's length.
 * @fp is the sampled register, or 0. *@is_shown tells that the kernel came to that entry by the
 * frame pointer of @last, so that nothing was skipped if that function keeps one.
 */
size_t join_chain(struct prec_words chain, uint64_t fp, struct stack_copy *stack,
		  struct frame_anchor last, bool *is_shown);
