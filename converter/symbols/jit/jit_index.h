/*
 * Finds the functions that may be at an address at a time, in logarithmic time however often a
 * runtime has used that address. Each holds until the next one there is sure to have come.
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

#define JIT_MAX_FOUND 16

/* A zeroed count is an empty finding. */
struct jit_finding {
	size_t count;
	bool is_whole; /* The last had surely come, so none before it counts. */
	bool has_more;
	const struct jit_function *code[JIT_MAX_FOUND]; /* The latest first. */
};

/* Add those that may have come by @horizon_ns, back to one that surely had by @time_ns. */
void jit_index_find(const struct jit_index *index, const struct jit_code *code, uint64_t address,
		    uint64_t time_ns, uint64_t horizon_ns, struct jit_finding *found);

/* Whether any function is ever at @address. */
bool jit_index_covers(const struct jit_index *index, uint64_t address);

/* Equal for findings of the same functions. */
uint64_t jit_finding_hash(const struct jit_finding *found);

/* Whether any function that was ever at @address has unwind rules. */
bool jit_index_has_rules(const struct jit_index *index, uint64_t address);
