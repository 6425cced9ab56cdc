/* No instruction is taken to have run unless the trace goes on after it. */
#include "converter/traces/pt/flow.h"

static void take_sign(struct pt_flow *flow)
{
	pt_flow_set_time(flow, flow->packets.sign.tsc);
	flow->packets.sign.kind = PT_SIGN_UNREAD;
	flow->direct_moves = 0;
}

static struct pt_move gap(enum pt_gap why)
{
	return (struct pt_move){ .kind = PT_MOVE_GAP, .gap = why };
}

/* Any sign that is still there is for whoever searches for an address. */
static struct pt_move mismatch(const struct pt_flow *flow)
{
	enum pt_sign_kind kind = flow->packets.sign.kind;

	return kind == PT_SIGN_UNREAD || kind == PT_SIGN_DAMAGE
		       ? (struct pt_move){ .kind = PT_MOVE_NONE }
		       : gap(PT_GAP_MISMATCH);
}

/* The sign is of an instruction of this block. */
static struct pt_move stop_within(struct pt_flow *flow)
{
	const struct pt_sign sign = flow->packets.sign;
	uint64_t bit = UINT64_C(1) << (sign.from - flow->spot.ip);

	if (!(flow->spot.block.starts & bit))
		return mismatch(flow);
	unsigned count = (unsigned)__builtin_popcountll(flow->spot.block.starts & (bit - 1));

	take_sign(flow);
	if (sign.kind == PT_SIGN_AT)
		return (struct pt_move){ .kind = PT_MOVE_GO_ON, .count = count, .to = sign.from };
	return (struct pt_move){
		.kind = PT_MOVE_LEAVE, .count = count, .to = sign.to, .resume = sign.from
	};
}

static struct pt_move exit_to(const struct pt_flow *flow, uint64_t to, bool is_off)
{
	const struct pt_code_block *block = &flow->spot.block;
	uint64_t next = flow->spot.ip + block->size;
	struct pt_move move = {
		.kind = PT_MOVE_BRANCH, .count = block->count, .to = to, .is_off = is_off
	};

	if (block->exit == PT_GOES_FAR || !to || pt_is_kernel(to)) {
		move.kind = PT_MOVE_LEAVE;
		move.resume = block->exit == PT_GOES_FAR ? next : 0;
	} else if (block->exit == PT_FALLS_THROUGH || (block->exit == PT_BRANCHES && to == next)) {
		move.kind = PT_MOVE_GO_ON;
	}
	return move;
}

static bool is_filtered_out(const struct pt_flow *flow, uint64_t ip)
{
	return flow->state->filters.count &&
	       pt_filters_exclude(&flow->state->filters,
				  space_find(flow->stack->task->process->space, ip), ip);
}

static struct pt_move exit_directly(struct pt_flow *flow)
{
	const struct pt_code_block *block = &flow->spot.block;
	const struct pt_sign *sign = &flow->packets.sign;
	uint64_t to = flow->spot.ip +
		      (block->exit == PT_FALLS_THROUGH ? block->size : (uint64_t)block->leap);
	bool is_off = sign->kind == PT_SIGN_OFF &&
		      (sign->to ? sign->to == to : is_filtered_out(flow, to));

	if (is_off)
		take_sign(flow);
	else if (flow->direct_moves && to == flow->direct_mark)
		return mismatch(flow);
	if (!(flow->direct_moves & (flow->direct_moves + 1)))
		flow->direct_mark = to;
	flow->direct_moves++;
	return exit_to(flow, to, is_off);
}

static uint64_t pop_return(struct pt_flow *flow)
{
	if (!flow->return_count)
		return 0;
	flow->return_count--;
	return flow->returns[--flow->return_top % PT_RETURNS_KEPT];
}

static struct pt_move exit_as_answered(struct pt_flow *flow)
{
	const struct pt_code_block *block = &flow->spot.block;
	bool is_return = block->exit == PT_RETURNS, is_taken;
	uint64_t to;

	if ((is_return || block->exit == PT_BRANCHES) &&
	    pt_packets_take_decision(&flow->packets, &is_taken)) {
		if (is_return && !is_taken)
			return gap(PT_GAP_MISMATCH);
		if (is_return && !flow->return_count)
			return gap(flow->has_missed_calls ? PT_GAP_UNSURE : PT_GAP_MISMATCH);
		to = is_return ? pop_return(flow)
			       : flow->spot.ip + (is_taken ? (uint64_t)block->leap : block->size);
	} else if (block->exit == PT_BRANCHES || !pt_packets_take_target(&flow->packets, &to)) {
		return mismatch(flow);
	} else if (is_return) {
		pop_return(flow);
	}
	flow->direct_moves = 0;
	pt_flow_set_time(flow, pt_packets_tsc(&flow->packets));
	return exit_to(flow, to, false);
}

static struct pt_move follow(struct pt_flow *flow)
{
	const struct pt_sign *sign = &flow->packets.sign;
	const struct pt_code_block *block = &flow->spot.block;

	if (sign->from && sign->from - flow->spot.ip <= block->last)
		return stop_within(flow);
	if (sign->kind == PT_SIGN_ON || (sign->kind == PT_SIGN_AT && !sign->from))
		return mismatch(flow);
	if (block->exit < PT_BRANCHES)
		return exit_directly(flow);
	if (sign->kind != PT_SIGN_OFF)
		return exit_as_answered(flow);
	take_sign(flow);
	if (block->exit == PT_RETURNS)
		pop_return(flow);
	return exit_to(flow, sign->to, true);
}

/* Where the CPU defers targets, it is not known which of the decisions came after this one. */
static struct pt_move search(struct pt_flow *flow)
{
	struct pt_packets *packets = &flow->packets;
	uint64_t to = packets->sign.kind == PT_SIGN_AT ? packets->sign.from : packets->sign.to;
	bool is_taken;

	if (packets->sign.kind != PT_SIGN_ANSWER) {
		to = packets->sign.kind == PT_SIGN_OFF ? 0 : to;
		take_sign(flow);
		return (struct pt_move){ .kind = PT_MOVE_ARRIVE, .to = to };
	}
	while (pt_packets_take_decision(packets, &is_taken))
		;
	if (!pt_packets_take_target(packets, &to)) {
		if (packets->sign.kind == PT_SIGN_ANSWER)
			pt_packets_fail(packets, -pte_bad_query);
		return (struct pt_move){ .kind = PT_MOVE_NONE };
	}
	flow->direct_moves = 0;
	pt_flow_set_time(flow, pt_packets_tsc(packets));
	return packets->defers_targets && !pt_is_kernel(to)
		       ? gap(PT_GAP_UNSURE)
		       : (struct pt_move){ .kind = PT_MOVE_ARRIVE, .to = to };
}

static struct pt_move find(struct pt_flow *flow)
{
	struct pt_sign *sign = &flow->packets.sign;

	switch (sign->kind) {
	case PT_SIGN_END:
		sign->kind = PT_SIGN_UNREAD;
		return (struct pt_move){ .kind = PT_MOVE_END };
	case PT_SIGN_OVERFLOW:
		sign->kind = PT_SIGN_ON;
		return gap(PT_GAP_OVERFLOW);
	case PT_SIGN_BREAK:
		sign->kind = PT_SIGN_UNREAD;
		return gap(PT_GAP_BREAK);
	case PT_SIGN_DAMAGE:
		sign->kind = PT_SIGN_UNREAD;
		return gap(PT_GAP_DAMAGE);
	default:
		return flow->is_following ? follow(flow) : search(flow);
	}
}

int pt_moves_find(struct pt_flow *flow, struct prec_error *err)
{
	do {
		if (pt_packets_look(&flow->packets, err))
			return -1;
		flow->move = find(flow);
	} while (flow->move.kind == PT_MOVE_NONE);
	return 0;
}
