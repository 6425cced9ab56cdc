/*
 * The path of one stream. It goes in moves: moves.c finds the next one from the code and the trace,
 * and when the records have come to its time, flow.c makes it and reports it.
 *
 * Kernel code is patched as it runs, so it is never followed: a thread is away there, as it is
 * while tracing is off. In code that is missing, the trace is searched for the next address.
 */
#pragma once

#include "converter/traces/pt/filters.h"
#include "converter/traces/pt/packets.h"
#include "converter/traces/pt/stack.h"

enum {
	/* The CPU remembers no more calls. */
	PT_RETURNS_KEPT = 64,
	PT_MAX_CHAIN = 1024,
};

/* What the streams share. */
struct pt_state {
	struct pt_config config;
	struct pt_filters filters;
	struct pt_output output;
	bool has_fine_time; /* It has timestamps between its PSBs. */
	/* A sample is made each time so many instructions, or else nanoseconds, have been traced.
	 */
	uint64_t period_instructions, period_ns;
	struct prec_map stacks; /* By tid. */
	uint64_t chain[PT_MAX_CHAIN];
	struct pt_blocks blocks;
};

enum pt_move_kind {
	PT_MOVE_NONE,
	/* After some instructions of the block: */
	PT_MOVE_GO_ON,	/* to the next, */
	PT_MOVE_BRANCH, /* by its exit, */
	PT_MOVE_LEAVE,	/* or away, to come back at `resume`. */
	/* While no code is being followed: */
	PT_MOVE_ARRIVE,
	PT_MOVE_GAP,
	PT_MOVE_END,
};

enum pt_gap {
	PT_GAP_BREAK,
	PT_GAP_OVERFLOW,
	PT_GAP_DAMAGE,
	PT_GAP_MISMATCH,
	PT_GAP_UNSURE, /* What missing code did is needed. */
};

struct pt_move {
	enum pt_move_kind kind;
	enum pt_gap gap;
	unsigned count; /* Of instructions. */
	uint64_t to;	/* Or 0. */
	uint64_t resume;
	bool is_off; /* Tracing ends with it. */
};

struct pt_flow {
	struct pt_state *state;
	struct trace_context *ctx;
	struct pt_packets packets;
	struct pt_move move;
	uint64_t tsc, ns; /* Of that move. */

	bool is_following; /* The code at `spot`, of the thread of `stack`. */
	bool is_blind;	   /* Any thread that gets the CPU runs unseen. */
	bool is_early;	   /* `ns` is just before that of the next PSB. */
	struct pt_spot spot;
	struct pt_stack *stack;
	struct pt_moment now;	       /* Of the last move that was made. */
	const struct mapping *mapping; /* The last that was looked up, or NULL. */
	const char *missing;	       /* The code that the last search for an address began in. */

	/* A return to the latest of these is traced as one bit. */
	uint64_t returns[PT_RETURNS_KEPT];
	unsigned return_count, return_top;
	bool has_missed_calls; /* Missing code may have made more. */
	/* To notice an endless loop of direct jumps. */
	uint64_t direct_moves, direct_mark;

	uint64_t instructions, traced_ns; /* Since the last sample. */
};

/* Set `move`, and its time. */
int pt_moves_find(struct pt_flow *flow, struct prec_error *err);

/* As `advance` and `switched` of a struct trace_decoder. */
int pt_flow_advance(struct trace_context *ctx, struct trace_stream *stream, uint64_t until,
		    struct prec_error *err);
int pt_flow_switched(struct trace_context *ctx, struct trace_stream *stream,
		     struct prec_error *err);

static inline bool pt_is_kernel(uint64_t ip)
{
	return ip >> 63;
}

static inline void pt_flow_set_time(struct pt_flow *flow, uint64_t tsc)
{
	if (tsc > flow->tsc && flow->ctx->is_timed) {
		flow->tsc = tsc;
		flow->ns = prec_ticks_ns(&flow->ctx->ticks, tsc);
	}
}
