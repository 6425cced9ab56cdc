/*
 * x86 code, cut into blocks that run straight through. A cache of fixed size holds them by module
 * and offset, so all processes that map a file share them.
 */
#pragma once

#include "converter/machine/space.h"

/* How a block ends. */
enum pt_exit {
	PT_FALLS_THROUGH,
	PT_JUMPS,
	PT_CALLS,
	/* With the rest, only the trace tells where it goes on. */
	PT_BRANCHES,
	PT_JUMPS_COMPUTED,
	PT_CALLS_COMPUTED,
	PT_RETURNS,
	PT_GOES_FAR,
};

/* What a block's function is. */
enum pt_role {
	PT_UNBOUNDED, /* Nothing tells where it begins. */
	PT_ORDINARY,
	PT_COLD_PART, /* Of another function, which jumps to it and back. */
	PT_SETJMP,
	PT_RETHROW, /* It goes on with an exception, after a cleanup. */
};

struct pt_code_block {
	const struct sym_module *module;
	uint64_t offset;
	uint64_t starts;	   /* A bit for each byte at which an instruction begins. */
	int64_t leap;		   /* From its start to the target of a direct exit. */
	uint32_t before;	   /* How far into its function it begins. */
	uint8_t count, last, size; /* Its instructions; where the last one begins, and ends. */
	uint8_t exit, role;
	bool is_64_bit;
};

/* A block in a process. Its count is 0 if the code is not known. */
struct pt_spot {
	uint64_t ip;
	uint64_t function; /* Equal within one. */
	struct pt_code_block block;
};

static inline bool pt_is_entry(const struct pt_spot *spot)
{
	return !spot->block.before && spot->block.role != PT_UNBOUNDED &&
	       spot->block.role != PT_COLD_PART;
}

enum {
	PT_CACHED_BLOCKS = 1 << 16
};

/* A zeroed one is empty. */
struct pt_blocks {
	struct pt_code_block slots[PT_CACHED_BLOCKS];
	const char *reason; /* Why the last block that was not found is not known. */
};

int pt_blocks_fill(struct pt_blocks *blocks, struct sym_module *module, uint64_t offset,
		   bool is_64_bit, struct pt_code_block *ret, struct prec_error *err);

/* @mapping holds @ip, and has a module. */
static inline int pt_blocks_find(struct pt_blocks *blocks, const struct mapping *mapping,
				 uint64_t ip, bool is_64_bit, struct pt_spot *ret,
				 struct prec_error *err)
{
	struct sym_module *module = mapping->binding.module;
	uint64_t offset = ip - mapping->binding.bias;
	/* Neighbours in the code stay so here, and share pages. */
	struct pt_code_block *slot =
		&blocks->slots[((offset >> 2) + (offset >> 18) * 4099 + (offset & 3) * 16411 +
				((uintptr_t)module >> 4) * 521) %
			       PT_CACHED_BLOCKS];

	if ((slot->offset != offset || slot->module != module || slot->is_64_bit != is_64_bit) &&
	    pt_blocks_fill(blocks, module, offset, is_64_bit, slot, err))
		return -1;
	ret->ip = ip;
	ret->function = slot->role == PT_UNBOUNDED ? mapping->binding.bias | 1 : ip - slot->before;
	ret->block = *slot;
	return 0;
}
