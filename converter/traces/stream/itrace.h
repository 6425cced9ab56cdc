/* What --itrace asks of a decoder, in perf's letters. */
#pragma once

#include "libformat/base/error.h"

#include <stdbool.h>

enum itrace_letter {
	ITRACE_INSTRUCTIONS = 1 << 0, /* i */
	ITRACE_BRANCHES = 1 << 1,     /* b */
	ITRACE_CALLS = 1 << 2,	      /* c */
	ITRACE_RETURNS = 1 << 3,      /* r */
	ITRACE_MEMORY = 1 << 4,	      /* M */
	ITRACE_FIRST_LEVEL = 1 << 5,  /* f */
	ITRACE_LAST_LEVEL = 1 << 6,   /* m */
	ITRACE_TLB = 1 << 7,	      /* t */
	ITRACE_REMOTE = 1 << 8,	      /* a */
};

enum itrace_unit {
	ITRACE_EVERY_INSTRUCTIONS,
	ITRACE_EVERY_TICKS,
	ITRACE_EVERY_NS,
};

struct itrace_options {
	bool is_asked;
	unsigned letters; /* Never 0. `g` and `e` have no bit, since they always hold. */
	bool has_period;  /* One was given. Otherwise it is perf's default, 100 us. */
	enum itrace_unit unit;
	uint64_t period;      /* At least 1. perf takes 0 of any unit for every instruction. */
	unsigned stack_depth; /* The N of gN; 0 for no limit but the decoder's own. */
};

/* What holds when the option is not given. */
struct itrace_options itrace_defaults(void);

/* @text is NULL for no letters. */
int itrace_parse(const char *text, struct itrace_options *ret, struct prec_error *err);

struct itrace_spelling {
	char text[32];
};

/* "i, b, c" */
struct itrace_spelling itrace_spell(unsigned letters);
