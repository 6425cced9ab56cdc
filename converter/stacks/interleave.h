/*
 * Puts an interpreter's frames among the native ones. They come in runs, each of which one native
 * call of the evaluator runs, and takes the place of. A run's anchor lies in that call's frame, so
 * where a stack copy was unwound, the place is certain. Beyond that, calls are counted.
 */
#pragma once

#include "converter/stacks/callers.h"

/* A zeroed one is empty. */
struct interleaved_sites {
	struct resolved_site *sites;
	size_t capacity;
};

/* Replace the sites of @stack by ones in @room. Its `culprit` stays a native one. */
int interleave(struct resolver *resolver, const struct stack_request *request,
	       struct interleaved_sites *room, struct sample_stack *stack, struct prec_error *err);
