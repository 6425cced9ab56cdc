/* DWARF expressions, as far as unwind data uses them: arithmetic on registers and the stack. */
#pragma once

#include <elfutils/libdw.h>

#include "converter/unwind/state.h"

struct expression {
	const Dwarf_Op *ops;
	size_t count;
};

/* False if it needs an unknown register, memory outside the copy, or a branch. */
bool expression_evaluate(struct expression expression, const struct frame_state *state,
			 uint64_t cfa, struct stack_copy *stack, uint64_t *ret);
