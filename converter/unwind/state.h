/* One frame's registers, and the stack copy that its caller's are read from. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "converter/unwind/target.h"

/* Where on the stack a frame's values were read from; 0 while they are the sampled registers. */
struct frame_origin {
	uint64_t return_slot, fp_slot;
};

struct frame_state {
	uint64_t pc;
	uint64_t values[UNWIND_REGISTERS];
	uint32_t known;		  /* A bit for each valid entry of values. */
	uint64_t vector_granules; /* arm64's VG, by which SVE frames are sized; 0 if unknown. */
	struct frame_origin origin;
};

struct stack_copy {
	const uint8_t *bytes;
	uint64_t address;
	size_t size;
	uint8_t word_size;
	bool overrun;	/* Something was wanted from outside the copy. */
	bool is_pruned; /* A 0 in it stands for a word that was dropped. */
};

static inline bool state_get(const struct frame_state *state, uint64_t number, uint64_t *ret)
{
	if (number >= UNWIND_REGISTERS || !(state->known >> number & 1))
		return false;
	*ret = state->values[number];
	return true;
}

static inline void state_set(struct frame_state *state, unsigned number, uint64_t value)
{
	state->values[number] = value;
	state->known |= 1U << number;
}

/* All three targets are little-endian, as is every machine that the converter runs on. */
static inline bool stack_read(struct stack_copy *stack, uint64_t address, uint64_t *ret)
{
	uint64_t offset = address - stack->address;

	if (offset >= stack->size || stack->size - offset < stack->word_size) {
		stack->overrun = true;
		return false;
	}
	if (stack->word_size == sizeof(*ret)) {
		memcpy(ret, stack->bytes + offset, sizeof(*ret));
	} else {
		uint32_t word;

		memcpy(&word, stack->bytes + offset, sizeof(word));
		*ret = word;
	}
	return *ret || !stack->is_pruned;
}
