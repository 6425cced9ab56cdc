/* One step up the stack: pure arithmetic on a rule, the registers and the stack copy. */
#pragma once

#include "converter/unwind/rule.h"

/*
 * Turn @state into the caller's. @is_return says that the frame is in the middle of a call. On
 * failure, `stack->overrun` tells whether the copy was too short.
 */
bool unwind_step(const struct unwind_target *target, const struct rule *rule, bool is_return,
		 struct stack_copy *stack, struct frame_state *state);
