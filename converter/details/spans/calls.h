/*
 * Spans from the hits of a traced function. A return belongs to the call that has the same stack
 * pointer, so recursion, exceptions and coroutines make no false pair. Go moves its stacks, and so
 * there the pointer counts from the top of the goroutine's.
 */
#pragma once

#include "converter/details/spans/open.h"
#include "converter/details/tracepoints/trace_format.h"

/* How to read the hits of one event. A zeroed one is of no such event. */
struct call_event {
	const char *name; /* Equal names are the same pointer. */
	struct trace_format format;
	const struct trace_field *kind, *sp, *return_address, *values[SYM_ARGUMENTS];
	const struct trace_field *goroutine, *bottom, *top;
};

/* A zeroed one is ready. */
struct call_follower {
	struct prec_map signatures; /* By function id. */
	struct prec_map owners;	    /* By process and piece of memory: the last goroutine there. */
};

int calls_describe(struct call_event *event, const struct detail_context *ctx, size_t index,
		   struct prec_error *err);

int calls_take_hit(struct call_follower *follower, struct open_spans *open,
		   const struct call_event *event, const struct prec_sample *hit,
		   struct prec_error *err);

/* The goroutine on whose stack the sample in hand was taken, if that is known. */
struct span_lane *calls_find_goroutine(const struct call_follower *follower,
				       const struct detail_context *ctx,
				       const struct prec_sample *sample);

void calls_deinit(struct call_follower *follower);
