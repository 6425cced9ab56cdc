#include "converter/traces/pt/flow.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define KERNEL "[kernel]"

static int emit_instruction(struct pt_flow *flow, unsigned index, struct prec_error *err)
{
	unsigned depth = flow->ctx->options->stack_depth;
	uint64_t starts = flow->spot.block.starts, *words = flow->state->chain;

	while (index--)
		starts &= starts - 1;
	uint64_t ip = flow->spot.ip + (unsigned)__builtin_ctzll(starts), count = flow->instructions;
	size_t room = depth && depth < PT_MAX_CHAIN ? depth + 1 : PT_MAX_CHAIN;
	struct prec_words chain = { .data = (const uint8_t *)words,
				    .count = pt_stack_chain(flow->stack, ip, words, room) };

	flow->instructions = 0;
	return pt_output_instruction(&flow->now, ip, count, chain, err);
}

/* The first @count instructions of the block have run, and have taken @ns. */
static int run(struct pt_flow *flow, unsigned count, uint64_t ns, struct prec_error *err)
{
	const struct pt_state *state = flow->state;
	unsigned done = 0;

	flow->traced_ns += ns;
	if (flow->traced_ns >= state->period_ns && count) {
		flow->traced_ns %= state->period_ns;
		flow->instructions += count;
		return emit_instruction(flow, count - 1, err);
	}
	while (state->period_instructions - flow->instructions <= count - done) {
		done += (unsigned)(state->period_instructions - flow->instructions);
		flow->instructions = state->period_instructions;
		if (emit_instruction(flow, done - 1, err))
			return -1;
	}
	flow->instructions += count - done;
	return 0;
}

/* The calls of a thread that has exited have ended with it. */
static int lose_stack(struct pt_flow *flow, struct pt_stack *stack, struct prec_error *err)
{
	const struct machine *machine = &flow->ctx->conversion->machine;

	if (!stack || stack->task->exited ||
	    machine_find_thread(machine, stack->task->tid) != stack->task)
		return 0;
	return pt_stack_lose(stack, &flow->now, err);
}

/* The stream's thread has run unseen; or if that is not known, any may have. */
static int lose_thread(struct pt_flow *flow, struct prec_error *err)
{
	const struct prec_map *stacks = &flow->state->stacks;
	int32_t tid = flow->now.stream->tid;
	const struct prec_map_slot *slot;

	if (flow->is_following && lose_stack(flow, flow->stack, err))
		return -1;
	flow->is_following = flow->is_early = false;
	flow->return_count = 0;
	if (tid >= 0)
		return lose_stack(flow, prec_map_get(stacks, (uint32_t)tid), err);
	for (size_t position = 0; flow->stack && (slot = prec_map_next(stacks, &position));)
		if (lose_stack(flow, prec_map_pointer(&slot->value), err))
			return -1;
	flow->stack = NULL;
	return 0;
}

static int note_missing(struct pt_flow *flow, const char *name, const char *reason,
			struct prec_error *err)
{
	if (flow->missing == name && !flow->is_following)
		return 0;
	flow->missing = name;
	flow->has_missed_calls = true;
	return TRACE_PROBLEM(flow->ctx, err, trace_without_code, name, 1,
			     "the trace has gaps where it leads into %s: %s", name, reason);
}

static int take_gap(struct pt_flow *flow, enum pt_gap gap, struct prec_error *err)
{
	struct trace_context *ctx = flow->ctx;
	uint64_t ip = flow->spot.ip;

	flow->is_blind |= gap <= PT_GAP_DAMAGE;
	if (lose_thread(flow, err))
		return -1;
	switch (gap) {
	case PT_GAP_OVERFLOW:
		return TRACE_PROBLEM(
			ctx, err, trace_error, "overflow", 1,
			"the trace has gaps where the CPU could not write it fast enough; trace less, or with fewer timing packets");
	case PT_GAP_DAMAGE:
		return TRACE_PROBLEM(ctx, err, trace_error, "packets", 1,
				     "the trace has gaps where its packets cannot be read: %s",
				     pt_errstr(pt_errcode(flow->packets.error)));
	case PT_GAP_MISMATCH:
		return TRACE_PROBLEM(
			ctx, err, trace_error, "mismatch", 1,
			"the trace has gaps where it does not fit the code, first near 0x%" PRIx64
			"; it is damaged, or the code was changed as it ran, as by a probe",
			ip);
	case PT_GAP_UNSURE:
		return TRACE_PROBLEM(
			ctx, err, trace_error, "unsure", 1,
			"the trace has gaps where it cannot be read without knowing what missing code did");
	default:
		return 0;
	}
}

/* The block's count is 0 if there is no code, and then `reason` says why. */
static int find_spot(struct pt_flow *flow, uint64_t ip, struct pt_spot *ret, struct prec_error *err)
{
	enum pt_exec_mode mode = pt_packets_mode_at(&flow->packets, ip);
	const struct mapping *mapping = flow->mapping;

	if (!mapping || ip - mapping->address > mapping->last - mapping->address)
		mapping = flow->mapping = space_find(flow->stack->task->process->space, ip);
	if (mapping && mapping->binding.module && mapping->executable)
		return pt_blocks_find(&flow->state->blocks, mapping, ip, mode != ptem_32bit, ret,
				      err);
	flow->state->blocks.reason = "the recording does not say what was mapped there";
	*ret = (struct pt_spot){ .ip = ip };
	return 0;
}

/* Go on at @spot, if its code is known. */
static int settle(struct pt_flow *flow, const struct pt_spot *spot, struct prec_error *err)
{
	if (spot->block.count) {
		flow->spot = *spot;
		flow->is_following = true;
		return 0;
	}
	const struct sym_module *module = flow->mapping ? flow->mapping->binding.module : NULL;

	if (note_missing(flow, module ? module->name : "[unknown]", flow->state->blocks.reason,
			 err))
		return -1;
	return lose_thread(flow, err);
}

static int take_thread(struct pt_flow *flow, struct prec_error *err)
{
	struct machine *machine = &flow->ctx->conversion->machine;
	const struct trace_stream *stream = flow->now.stream;
	struct task *task = machine_thread(machine, stream->pid, stream->tid, 0, err);

	if (!task || machine_own_space(machine, task->process, err))
		return -1;
	struct pt_stack *stack =
		state_get(&flow->state->stacks, (uint32_t)task->tid, sizeof(*stack), err);

	if (!stack)
		return -1;
	if (stack != flow->stack && !flow->ctx->attr.exclude_kernel)
		flow->return_count = 0;
	if (stack->task != task)
		*stack = (struct pt_stack){ task, stack->frames, .capacity = stack->capacity };
	flow->stack = stack;
	flow->now.task = task;
	flow->mapping = NULL;
	return 0;
}

static int arrive(struct pt_flow *flow, uint64_t ip, struct prec_error *err)
{
	struct pt_spot spot;

	flow->is_blind = false;
	if (!ip)
		return 0;
	pt_packets_mode_at(&flow->packets, ip);
	if (flow->packets.is_in_guest)
		return note_missing(flow, "[guest]", "a guest's code is not known", err);
	if (pt_is_kernel(ip))
		return note_missing(
			flow, KERNEL,
			"its code is patched as it runs, and is not in the recording; intel_pt//u leaves it out",
			err);
	if (!trace_is_trusted(flow->ctx, flow->ns))
		return lose_thread(flow, err);
	/* Without switch records in time, it is still the thread that it was. */
	if (!flow->is_early && flow->now.stream->tid < 0)
		return note_missing(flow, "[unknown thread]",
				    "no record tells which thread had the CPU", err)
			       ?: lose_thread(flow, err);
	if ((!flow->is_early && take_thread(flow, err)) || find_spot(flow, ip, &spot, err) ||
	    (spot.block.count && pt_stack_arrive(flow->stack, &flow->now, &spot, err)))
		return -1;
	flow->stack->seen_ns = flow->ns;
	return settle(flow, &spot, err);
}

static void push_return(struct pt_flow *flow, uint64_t address)
{
	flow->returns[flow->return_top++ % PT_RETURNS_KEPT] = address;
	flow->return_count += flow->return_count < PT_RETURNS_KEPT;
}

static int branch(struct pt_flow *flow, const struct pt_spot *to, struct prec_error *err)
{
	const struct pt_spot *from = &flow->spot;
	uint64_t next = from->ip + from->block.size;
	bool is_call = from->block.exit == PT_CALLS || from->block.exit == PT_CALLS_COMPUTED;

	if (is_call && to->ip != next && !flow->move.is_off)
		push_return(flow, next);
	if (flow->state->output.branches >= 0 &&
	    pt_output_branch(&flow->now, from, to->ip, flow->packets.is_in_transaction, err))
		return -1;
	if (from->block.exit == PT_BRANCHES && to->function == from->function)
		return 0;
	if (flow->move.is_off)
		return pt_stack_branch_away(flow->stack, &flow->now, from, to, err);
	return pt_stack_branch(flow->stack, &flow->now, from, to, err);
}

static void leave(struct pt_flow *flow, uint64_t resume)
{
	flow->stack->resume = resume;
	flow->stack->resume_function = resume ? flow->spot.function : 0;
	flow->is_following = false;
}

static int make_move(struct pt_flow *flow, enum pt_move_kind kind, struct prec_error *err)
{
	const struct pt_move *move = &flow->move;
	uint64_t ns = flow->ns - flow->now.ns;
	struct pt_spot to;

	flow->now.ns = flow->ns;
	if (kind == PT_MOVE_GAP)
		return take_gap(flow, move->gap, err);
	if (pt_packets_look(&flow->packets, err))
		return -1;
	if (kind == PT_MOVE_ARRIVE)
		return arrive(flow, move->to, err);
	flow->stack->seen_ns = flow->ns;
	if (flow->state->output.instructions >= 0 && run(flow, move->count, ns, err))
		return -1;
	if (kind == PT_MOVE_LEAVE) {
		leave(flow, move->resume);
		flow->missing = NULL;
		return move->is_off ? 0 : arrive(flow, move->to, err);
	}
	if (find_spot(flow, move->to, &to, err) ||
	    (kind == PT_MOVE_BRANCH && branch(flow, &to, err)))
		return -1;
	if (!move->is_off)
		return settle(flow, &to, err);
	leave(flow, 0);
	return 0;
}

/*
 * With timestamps only at each PSB, code can seem to run before it is mapped. Then let the records
 * go first, up to the next one.
 */
static int wait_for_mapping(struct pt_flow *flow, struct prec_error *err)
{
	uint64_t to = flow->move.to;

	flow->is_early &= flow->ns == flow->now.ns;
	if (flow->is_early || !to || pt_is_kernel(to) || flow->move.is_off ||
	    (!flow->is_following && flow->now.stream->tid < 0))
		return 0;
	if (!flow->is_following && take_thread(flow, err))
		return -1;
	if (space_find(flow->stack->task->process->space, to))
		return 0;
	uint64_t tsc = pt_packets_next_tsc(&flow->packets);

	if (tsc > flow->tsc)
		flow->ns = MAX(flow->ns + 1, prec_ticks_ns(&flow->ctx->ticks, tsc)) - 1;
	flow->now.ns = flow->ns;
	flow->is_early = true;
	return 0;
}

static int count_bytes(struct pt_flow *flow, struct prec_error *err)
{
	uint64_t bytes = flow->packets.bytes, skipped = flow->packets.periods.skipped;

	flow->packets.bytes = flow->packets.periods.skipped = 0;
	if (skipped &&
	    TRACE_PROBLEM(
		    flow->ctx, err, trace_skipped, NULL, skipped,
		    "after each break, the trace is passed over up to where it can be read again"))
		return -1;
	if (trace_is_trusted(flow->ctx, flow->ns))
		return 0;
	if (flow->is_following && flow->move.kind < PT_MOVE_GAP)
		flow->move = (struct pt_move){ .kind = PT_MOVE_GAP, .gap = PT_GAP_BREAK };
	return bytes ? trace_count_untrusted(flow->ctx, bytes, err) : 0;
}

/* After the last snapshot, and if the trace ends in user code, the program goes on unseen. */
static int end(struct pt_flow *flow, struct trace_stream *stream, struct prec_error *err)
{
	const struct trace_cursor *cursor = &stream->cursor;

	stream->next_ns = TRACE_ENDED;
	flow->move.kind = PT_MOVE_NONE;
	if (cursor->next_piece < cursor->piece_count || cursor->position < cursor->buffer.size ||
	    (!cursor->is_in_snapshot && !flow->is_following))
		return 0;
	return take_gap(flow, PT_GAP_BREAK, err);
}

int pt_flow_advance(struct trace_context *ctx, struct trace_stream *stream, uint64_t until,
		    struct prec_error *err)
{
	struct pt_flow *flow = stream->state;

	flow->state = ctx->state;
	flow->ctx = ctx;
	flow->packets.config = &flow->state->config;
	flow->packets.cursor = &stream->cursor;
	flow->now.output = &flow->state->output;
	flow->now.stream = stream;
	flow->mapping = NULL;
	for (bool is_first = true;; is_first = false) {
		if (!flow->move.kind && pt_moves_find(flow, err))
			return -1;
		if (flow->ns < until && ctx->is_timed && !flow->state->has_fine_time &&
		    wait_for_mapping(flow, err))
			return -1;
		stream->next_ns = flow->ns;
		if (flow->ns >= until)
			return 0;
		if ((is_first || flow->packets.bytes) && count_bytes(flow, err))
			return -1;
		enum pt_move_kind kind = flow->move.kind;

		if (kind == PT_MOVE_END)
			return end(flow, stream, err);
		flow->move.kind = PT_MOVE_NONE;
		if (make_move(flow, kind, err))
			return -1;
	}
}

int pt_flow_switched(struct trace_context *ctx, struct trace_stream *stream, struct prec_error *err)
{
	struct pt_flow *flow = stream->state;

	(void)ctx;
	return flow->is_blind ? lose_thread(flow, err) : 0;
}
