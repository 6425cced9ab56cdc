/*
 * The functions of a unit, or the inlined calls of a function, by address. An index refers to no
 * libdw handle, so a thread can make one with its own for another to use.
 */
#pragma once

#include <elfutils/libdw.h>

#include "converter/symbols/base/ranges.h"

/* Entries that are nested deeper, inlined calls included, are not seen. */
#define DEBUG_MAX_NESTING 256

/*
 * A linker that discards a function leaves its DWARF behind, at address 0, where it can overlap
 * live code. So ranges that begin below @start are ignored, and the others moved up by @shift.
 */
struct live_code {
	uint64_t start, shift;
};

struct debug_entry {
	void *bytes;	 /* As a Dwarf_Die has them. */
	uint64_t start;	 /* A function's: of its first range. */
	uint32_t caller; /* A call's: 1 + the index of the call that it is inlined into; or 0. */
	void *more;	 /* NULL, for the user of the index. */
};

/* A zeroed one is empty. */
struct entry_index {
	struct debug_entry *items; /* A call comes after its caller. */
	size_t count, capacity;
	struct ranges ranges; /* Each one's value is an index of `items`. */
};

/* Returns whether @die has any live code. */
bool entry_add_ranges(struct pool *pool, struct live_code code, Dwarf_Die *die,
		      struct ranges *ranges, size_t value);

/* Index the calls of @root if that is a function, or else its functions. */
void entry_index_read(struct pool *pool, struct live_code code, Dwarf_Die *root,
		      struct entry_index *index);
void entry_index_free(struct entry_index *index);

/* An entry of the same unit as @neighbour, for that one's handle. */
static inline Dwarf_Die entry_die(const struct debug_entry *entry, const Dwarf_Die *neighbour)
{
	return (Dwarf_Die){ .addr = entry->bytes, .cu = neighbour->cu };
}
