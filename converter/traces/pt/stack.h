/*
 * A thread's stack, rebuilt from its calls and returns. The trace has no stack pointer, so what a
 * jump does to the stack is told from where it leads. Where that cannot be told, the stack is given
 * up: it may lack outer frames, and must not have false ones.
 */
#pragma once

#include "converter/traces/pt/output.h"

/* A zeroed one is empty. */
struct pt_stack {
	const struct task *task;
	struct pt_frame *frames; /* The outermost first. */
	size_t depth, capacity;
	/* Where it is to go on after the kernel, and in which function; or 0. */
	uint64_t resume, resume_function;
	uint64_t seen_ns; /* When it last ran. */
};

/* The exit of @from leads to @to, whose code may be unknown. */
int pt_stack_branch(struct pt_stack *stack, const struct pt_moment *now, const struct pt_spot *from,
		    const struct pt_spot *to, struct prec_error *err);

/* The same, where @to is not traced. */
int pt_stack_branch_away(struct pt_stack *stack, const struct pt_moment *now,
			 const struct pt_spot *from, const struct pt_spot *to,
			 struct prec_error *err);

/* It comes to @to from the kernel, or from code that is not traced. */
int pt_stack_arrive(struct pt_stack *stack, const struct pt_moment *now, const struct pt_spot *to,
		    struct prec_error *err);

/* It has run unseen. */
int pt_stack_lose(struct pt_stack *stack, const struct pt_moment *now, struct prec_error *err);

/* Write at most @room words of a chain from @ip outwards, and return how many. @room is above 1. */
size_t pt_stack_chain(const struct pt_stack *stack, uint64_t ip, uint64_t *words, size_t room);
