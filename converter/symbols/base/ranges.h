/*
 * Address ranges that may nest or overlap, each with a number. Add them all, sort, then look up.
 * A look-up costs a binary search and a step for each range around the address.
 */
#pragma once

#include "converter/symbols/base/pool.h"

struct range {
	uint64_t start, end; /* The end is exclusive. */
	uint32_t value;
	uint32_t outer; /* 1 + the index of the last earlier range that reaches `start`; or 0. */
};

/* A zeroed set is empty. */
struct ranges {
	struct range *items;
	size_t count, capacity;
};

/* An empty range is left out. */
void ranges_add(struct pool *pool, struct ranges *ranges, uint64_t start, uint64_t end,
		size_t value);
void ranges_sort(struct ranges *ranges);
void ranges_free(struct ranges *ranges);

/* Of the ranges that hold @address, the one that starts last, and is shortest; or NULL. */
const struct range *ranges_find(const struct ranges *ranges, uint64_t address);

/* The next one outward from @range that holds @address; or NULL. */
const struct range *ranges_outer(const struct ranges *ranges, const struct range *range,
				 uint64_t address);

/* The first range that starts above @address; or NULL. */
const struct range *ranges_after(const struct ranges *ranges, uint64_t address);
