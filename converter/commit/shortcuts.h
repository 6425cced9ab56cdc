/*
 * A quick way from a frame-pointer chain to the ids of its frames. Most user chains are a run of
 * plain sites, at which a walker has nothing to decide, and then one of a few ways for a thread to
 * begin. Both are learnt from stacks that were walked, so the result is always the walker's.
 */
#pragma once

#include "converter/ids/tallies.h"

/* A stack by the ids of its frames. */
struct listed_stack {
	struct tally model;    /* But for its stack. */
	struct tree_path path; /* It points at the frames once they have stopped moving. */
	uint32_t status;
	_Alignas(8) uint32_t frames[];
};

/*
 * Append the listed stack of a request that has nothing but a view and a sample, but for what
 * follows from its frames and its event. Returns the number of its frames; or 0, with @out as it
 * was, if it has to be walked.
 */
size_t shortcuts_take(const struct stack_walker *walker, const struct stack_request *request,
		      struct prec_buf *out);

/* Start fetching what it knows of a sample's ip, which is the address that varies. */
void shortcuts_prefetch(const struct stack_walker *walker, const struct address_view *view,
			int event, uint64_t ip);

/* Learn from such a request's @stack, and from its @listed form. */
void shortcuts_learn(struct stack_walker *walker, const struct stack_request *request,
		     const struct sample_stack *stack, const struct listed_stack *listed);
