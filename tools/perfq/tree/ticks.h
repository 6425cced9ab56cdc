/*
 * The samples of a flame page, by tick. There can be tens of millions, so they are kept in
 * a few bytes each, and unpacked one tick at a time.
 */
#pragma once

#include "tools/perfq/tree/tree.h"

/* The samples of one thread and stack in one tick; or one interval off the CPU. */
struct profile_row {
	int64_t time_ns; /* From the profile's origin. */
	uint32_t thread, node;
	struct sample_weight weight; /* An interval's period is its length. */
};

/* Samples that came one after another, and have one time. */
struct tick_block {
	int64_t time_ns;
	size_t offset, count;
};

/* A zeroed one is empty. */
struct ticks {
	NUMBERED_SET(struct profile_row) rows; /* Of the tick in hand. */
	NUMBERED_SET(struct tick_block) blocks;
	struct prec_buf bytes;
	uint64_t last_period; /* In the last block. */
	uint32_t *nodes;      /* By stack. Set it, from malloc(), before the rows are taken. */
	uint32_t stack_count;
	uint32_t next_block;
};

/* Add a sample. These fail only if memory runs out. */
int ticks_add(struct ticks *ticks, int64_t time_ns, uint32_t thread, uint32_t stack,
	      uint64_t period);

/* Call it after the last. */
void ticks_sort(struct ticks *ticks);

/*
 * Put the rows of the next tick that has any in `rows`, by thread and then by node, and each pair
 * once. It leaves none after the last.
 */
int ticks_take(struct ticks *ticks);

void ticks_free(struct ticks *ticks);
