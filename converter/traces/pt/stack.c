#include "converter/traces/pt/stack.h"

enum {
	/* Beyond so many frames, the stack is taken to be one that never returns. */
	MAX_DEPTH = 1 << 17,
	/* A function lasts until the last one to which it hands on returns, up to so many. */
	MAX_TAIL_CALLS = 8,
	/* The kernel restarts a system call by going back so far. */
	SYSCALL_BYTES = 2,
};

enum frame_kind {
	FRAME_CALL,
	FRAME_TAIL_CALL, /* It returns with the frame before it. */
	/* These two are no spans. */
	FRAME_INNER,	 /* A call within a function, as a retpoline makes. */
	FRAME_INTERRUPT, /* What a signal's handler, or a call from untraced code, came between. */
};

struct pt_frame {
	uint64_t return_address; /* 0 if the call was not seen. */
	uint64_t caller;	 /* The function in which an exception would go on; or 0. */
	uint64_t landing;	 /* Where a longjmp to this frame would; or 0. */
	uint8_t kind;
	uint8_t tail_calls; /* How many lead up to it. */
	bool is_setjmp;
};

static struct pt_frame *top_of(const struct pt_stack *stack)
{
	return stack->depth ? &stack->frames[stack->depth - 1] : NULL;
}

static bool has_on_top(const struct pt_stack *stack, enum frame_kind kind)
{
	return stack->depth && top_of(stack)->kind == kind;
}

static int pop_to(struct pt_stack *stack, const struct pt_moment *now, size_t depth,
		  enum decoded_call what, struct prec_error *err)
{
	while (stack->depth > depth)
		if (stack->frames[--stack->depth].kind <= FRAME_TAIL_CALL &&
		    pt_output_call(now, what, 0, 0, err))
			return -1;
	return 0;
}

int pt_stack_lose(struct pt_stack *stack, const struct pt_moment *now, struct prec_error *err)
{
	struct pt_moment last = { now->output, now->stream, stack->task, stack->seen_ns };

	stack->resume = stack->resume_function = 0;
	return pop_to(stack, &last, 0, DECODED_IS_LOST, err);
}

static int push(struct pt_stack *stack, const struct pt_moment *now, struct pt_frame frame,
		struct prec_error *err)
{
	if (stack->depth == MAX_DEPTH) {
		if (pt_stack_lose(stack, now, err))
			return -1;
		frame.kind = frame.kind == FRAME_TAIL_CALL ? FRAME_CALL : frame.kind;
		frame.tail_calls = 0;
	}
	if (!prec_grow(stack->frames, stack->capacity, stack->depth + 1))
		return prec_fail_memory(err);
	stack->frames[stack->depth++] = frame;
	return 0;
}

static int enter(struct pt_stack *stack, const struct pt_moment *now, struct pt_frame frame,
		 const struct pt_spot *to, struct prec_error *err)
{
	if (push(stack, now, frame, err))
		return -1;
	struct pt_frame *call = top_of(stack) - top_of(stack)->tail_calls;

	call->is_setjmp |= to->block.role == PT_SETJMP;
	if (to->block.role == PT_RETHROW)
		call->caller = 0;
	return pt_output_call(now, DECODED_BEGINS, to->ip, call->return_address, err);
}

static int take_call(struct pt_stack *stack, const struct pt_moment *now,
		     const struct pt_spot *from, const struct pt_spot *to, struct prec_error *err)
{
	struct pt_frame frame = { .return_address = from->ip + from->block.size,
				  .caller = from->function };

	/* It only wants its own address. */
	if (to->ip == frame.return_address)
		return 0;
	stack->depth -= has_on_top(stack, FRAME_INNER);
	if (to->function != from->function || !to->block.before || to->block.role == PT_UNBOUNDED)
		return enter(stack, now, frame, to, err);
	return push(stack, now, (struct pt_frame){ frame.return_address, .kind = FRAME_INNER },
		    err);
}

static int take_tail_call(struct pt_stack *stack, const struct pt_moment *now,
			  const struct pt_spot *to, struct prec_error *err)
{
	stack->depth -= has_on_top(stack, FRAME_INNER);
	if (!stack->depth || has_on_top(stack, FRAME_INTERRUPT))
		return enter(stack, now, (struct pt_frame){ 0 }, to, err);
	if (top_of(stack)->tail_calls == MAX_TAIL_CALLS &&
	    pop_to(stack, now, stack->depth - 1, DECODED_HANDS_ON, err))
		return -1;
	struct pt_frame frame = { .kind = FRAME_TAIL_CALL,
				  .tail_calls = top_of(stack)->tail_calls + 1 };

	return enter(stack, now, frame, to, err);
}

/* The depth at which a longjmp or an exception that comes to @to goes on; or SIZE_MAX. */
static size_t find_landing(const struct pt_stack *stack, const struct pt_spot *to)
{
	size_t innermost = SIZE_MAX;

	for (size_t i = stack->depth; i--;) {
		if (stack->frames[i].landing == to->ip)
			return i + 1;
		if (stack->frames[i].caller == to->function && innermost == SIZE_MAX)
			innermost = i;
	}
	return innermost;
}

/* It has come into the middle of another function. If no frame is of that, it is another stack. */
static int land(struct pt_stack *stack, const struct pt_moment *now, const struct pt_spot *to,
		struct prec_error *err)
{
	size_t depth = find_landing(stack, to);

	return depth == SIZE_MAX ? pt_stack_lose(stack, now, err)
				 : pop_to(stack, now, depth, DECODED_UNWOUND, err);
}

static bool is_tail_call(const struct pt_spot *jump, const struct pt_spot *to)
{
	return to->function != jump->function &&
	       (pt_is_entry(to) || to->block.role == PT_UNBOUNDED);
}

static int take_jump(struct pt_stack *stack, const struct pt_moment *now,
		     const struct pt_spot *from, const struct pt_spot *to, struct prec_error *err)
{
	if (to->function == from->function)
		return 0;
	if (is_tail_call(from, to))
		return take_tail_call(stack, now, to, err);
	if (from->block.exit < PT_JUMPS_COMPUTED || from->block.role == PT_COLD_PART ||
	    (to->block.role == PT_COLD_PART && find_landing(stack, to) == SIZE_MAX))
		return 0;
	return land(stack, now, to, err);
}

/*
 * The call that returns to @ip, or SIZE_MAX. With @may_guess, one that was not seen can be it,
 * unless only such ones lie between: then untraced code has handed on to them.
 */
static size_t find_return(const struct pt_stack *stack, uint64_t ip, bool may_guess)
{
	size_t guess = SIZE_MAX;

	for (size_t i = stack->depth; i--;) {
		const struct pt_frame *frame = &stack->frames[i];

		if (frame->kind == FRAME_CALL && frame->return_address == ip)
			return i;
		if (guess != SIZE_MAX && frame->return_address)
			break;
		if (may_guess && frame->kind == FRAME_CALL && !frame->return_address)
			guess = i;
		may_guess &= frame->kind == FRAME_TAIL_CALL || frame->kind == FRAME_INNER;
	}
	return guess;
}

static int return_from(struct pt_stack *stack, const struct pt_moment *now, size_t index,
		       uint64_t ip, struct prec_error *err)
{
	size_t end = index + 1;

	while (end < stack->depth && !stack->frames[end].return_address)
		end++;
	if (index && stack->frames[index].is_setjmp)
		stack->frames[index - 1].landing = ip;
	if (pop_to(stack, now, end, DECODED_UNWOUND, err))
		return -1;
	return pop_to(stack, now, index, DECODED_RETURNS, err);
}

static int take_return(struct pt_stack *stack, const struct pt_moment *now,
		       const struct pt_spot *from, const struct pt_spot *to, struct prec_error *err)
{
	if (has_on_top(stack, FRAME_INNER)) {
		if (stack->frames[--stack->depth].return_address == to->ip)
			return 0;
		if (pt_is_entry(to))
			return take_tail_call(stack, now, to, err);
	}
	size_t index = find_return(stack, to->ip, true);

	if (index != SIZE_MAX)
		return return_from(stack, now, index, to->ip, err);
	if (!stack->depth)
		return pt_output_call(now, DECODED_UNSTARTED, from->ip, to->ip, err);
	return pt_is_entry(to) ? pt_stack_lose(stack, now, err) : land(stack, now, to, err);
}

int pt_stack_branch(struct pt_stack *stack, const struct pt_moment *now, const struct pt_spot *from,
		    const struct pt_spot *to, struct prec_error *err)
{
	switch (from->block.exit) {
	case PT_CALLS:
	case PT_CALLS_COMPUTED:
		return take_call(stack, now, from, to, err);
	case PT_RETURNS:
		return take_return(stack, now, from, to, err);
	case PT_FALLS_THROUGH:
		return 0;
	default:
		return take_jump(stack, now, from, to, err);
	}
}

/* After a tail call from a function whose caller is not traced, no return will be seen. */
int pt_stack_branch_away(struct pt_stack *stack, const struct pt_moment *now,
			 const struct pt_spot *from, const struct pt_spot *to,
			 struct prec_error *err)
{
	bool jumps = from->block.exit != PT_CALLS && from->block.exit != PT_CALLS_COMPUTED &&
		     from->block.exit != PT_RETURNS;
	size_t call = stack->depth ? stack->depth - 1 - top_of(stack)->tail_calls : 0;

	if (!jumps || !is_tail_call(from, to) ||
	    (stack->depth && stack->frames[call].return_address))
		return pt_stack_branch(stack, now, from, to, err);
	return pop_to(stack, now, call, DECODED_HANDS_ON, err);
}

static bool resumes(uint64_t resume, uint64_t ip)
{
	return resume && (ip == resume || ip == resume - SYSCALL_BYTES);
}

/* An interrupt that is on top has had its handler return, and takes any that comes next. */
static int take_handler(struct pt_stack *stack, const struct pt_moment *now,
			const struct pt_spot *to, struct prec_error *err)
{
	struct pt_frame frame = { stack->resume, stack->resume_function, .kind = FRAME_INTERRUPT };

	if ((stack->depth || stack->resume) && !has_on_top(stack, FRAME_INTERRUPT) &&
	    push(stack, now, frame, err))
		return -1;
	return enter(stack, now, (struct pt_frame){ 0 }, to, err);
}

int pt_stack_arrive(struct pt_stack *stack, const struct pt_moment *now, const struct pt_spot *to,
		    struct prec_error *err)
{
	if (resumes(stack->resume, to->ip))
		return 0;
	if (has_on_top(stack, FRAME_INTERRUPT) &&
	    (!pt_is_entry(to) || resumes(top_of(stack)->return_address, to->ip))) {
		stack->resume = top_of(stack)->return_address;
		stack->resume_function = stack->frames[--stack->depth].caller;
		if (stack->resume_function == to->function)
			return 0;
	}
	size_t index = stack->resume ? SIZE_MAX : find_return(stack, to->ip, false);

	if (index != SIZE_MAX)
		return return_from(stack, now, index, to->ip, err);
	if (pt_is_entry(to))
		return take_handler(stack, now, to, err);
	return stack->resume_function == to->function ? 0 : land(stack, now, to, err);
}

size_t pt_stack_chain(const struct pt_stack *stack, uint64_t ip, uint64_t *words, size_t room)
{
	size_t count = 0;

	words[count++] = PERF_CONTEXT_USER;
	words[count++] = ip;
	for (size_t i = stack->depth; i-- && count < room;) {
		const struct pt_frame *frame = &stack->frames[i];
		bool is_interrupt = frame->kind == FRAME_INTERRUPT;

		if (is_interrupt && (!frame->return_address || count + 1 == room))
			break;
		/* What follows the marker is no return address. */
		if (is_interrupt)
			words[count++] = PERF_CONTEXT_USER;
		if (frame->return_address && frame->kind != FRAME_INNER)
			words[count++] = frame->return_address;
	}
	return count;
}
