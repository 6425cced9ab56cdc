/*
 * Which span a sample is in. The hits alone cannot tell: none comes when an exception ends a call,
 * or when a thread turns to another coroutine. The sample's own stack shows both.
 */
#pragma once

#include "converter/details/spans/open.h"

/*
 * For the sample in hand, which has the stack of that number and is of the thread or goroutine of
 * @lane. Notes which calls that stack shows, and sets the innermost span, or NULL.
 */
int spans_find_around(struct open_spans *open, struct span_lane *lane,
		      const struct prec_sample *sample, uint32_t stack, struct open_span **ret,
		      struct prec_error *err);

/* False if the sample has no user registers. */
bool spans_stack_pointer(const struct detail_context *ctx, const struct prec_sample *sample,
			 uint64_t *ret);
