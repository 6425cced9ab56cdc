/*
 * Finds the function at an address and a time, in logarithmic time however often a runtime has used
 * that address. An entry with a time holds from then on. Among those without, the last one wins.
 */
#pragma once

#include "converter/symbols/jit/jit_code.h"

/* A zeroed one is empty. */
struct jit_index {
	uint64_t *bounds; /* Where any function starts or ends, rising. */
	size_t bound_count;
	/*
	 * A segment tree over the stretches between those. Node N lists the functions that cover
	 * all of it and not all of its parent, from entries[starts[N]] on, and the worst first.
	 */
	size_t *starts;
	uint32_t *entries;
	bool *has_rules; /* By node. */
};

void jit_index_build(struct pool *pool, struct jit_index *index, const struct jit_code *code);
void jit_index_free(struct jit_index *index);

/* NULL if there is none. */
struct jit_function *jit_index_find(const struct jit_index *index, const struct jit_code *code,
				    uint64_t address, uint64_t time_ns);

/* Whether any function that was ever at @address has unwind rules. */
bool jit_index_has_rules(const struct jit_index *index, uint64_t address);
