/*
 * The addresses at which one address space holds code. Processes share a set until one adds to it,
 * and even then a large set is not copied: it becomes the base of a new one.
 *
 * A set only grows, for the kernel does not report unmapping. Most other addresses are told from
 * code without a search, by a bitmap of the 64 KiB granules that hold any.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	CODE_GRANULE_SHIFT = 16,
	CODE_GRANULE_WORDS = 64,
	CODE_HINTS = 1024,
};

/* NULL is the empty set. */
struct code_set {
	size_t users;
	struct code_set *base;		       /* Its addresses belong to this set too. */
	unsigned depth;			       /* How many bases lie below. */
	uint64_t low, high;		       /* Bounds. These and the bitmap cover the bases. */
	uint64_t granules[CODE_GRANULE_WORDS]; /* Addresses wrap around it. */
	/* Apart from each other, and the highest first, which is how the kernel hands them out. */
	struct code_range {
		uint64_t start, end;
	} * ranges;
	size_t count, capacity;
};

/* Add the addresses from @start to before @end. False if memory ran out. */
bool code_set_add(struct code_set **set, uint64_t start, uint64_t end);

struct code_set *code_set_share(struct code_set *set);
void code_set_release(struct code_set *set);

/* True for all the addresses of a set that is not empty, and for few others. */
static inline bool code_set_may_have(const struct code_set *set, uint64_t address)
{
	uint64_t granule = address >> CODE_GRANULE_SHIFT;

	return set->granules[granule / 64 % CODE_GRANULE_WORDS] >> granule % 64 & 1;
}

/* Where addresses were last found, in whichever set. Each is checked before it is believed. */
struct code_hints {
	uint32_t ranges[CODE_HINTS];
};

/* How many of the set's own ranges start above @address: the index of the one that may hold it. */
size_t code_set_search(const struct code_set *set, uint64_t address);

static inline bool code_set_has(const struct code_set *set, uint64_t address,
				struct code_hints *hints)
{
	uint32_t *hint = &hints->ranges[(address >> CODE_GRANULE_SHIFT) % CODE_HINTS];

	if (!set || !code_set_may_have(set, address))
		return false;
	for (; set; set = set->base) {
		if (*hint >= set->count || address < set->ranges[*hint].start ||
		    (*hint && address >= set->ranges[*hint - 1].start))
			*hint = (uint32_t)code_set_search(set, address);
		if (*hint < set->count && address < set->ranges[*hint].end)
			return true;
	}
	return false;
}
