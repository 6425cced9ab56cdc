/* How a function takes and gives integers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SYM_ARGUMENTS 6

/* An integer that a call passes in one of the registers for those, counted from 0. */
struct sym_integer {
	uint8_t place;
	uint8_t size; /* In bytes; 0 if there is no such integer, or it is not passed. */
	bool is_signed;
};

struct sym_signature {
	struct sym_integer arguments[SYM_ARGUMENTS], result;
};
