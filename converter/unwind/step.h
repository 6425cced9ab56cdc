/* One step up the stack: pure arithmetic on a rule, the registers and the stack copy. */
#pragma once

#include "converter/unwind/rule.h"

enum step_result {
	STEP_DONE,
	STEP_NO_FRAME,	/* The frame's address needs a register or a word that is unknown. */
	STEP_NO_RETURN, /* The return address is unknown. */
	STEP_INVALID,	/* There is no rule, or it leads no further up. */
};

/*
 * Turn @state into the caller's. @is_return says that the frame is in the middle of a call. On
 * failure, `stack->overrun` tells whether the copy was too short.
 */
enum step_result unwind_step(const struct unwind_target *target, const struct rule *rule,
			     bool is_return, struct stack_copy *stack, struct frame_state *state);
