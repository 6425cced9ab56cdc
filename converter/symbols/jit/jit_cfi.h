/* The unwind rules that a jitdump gives for one function. */
#pragma once

#include "converter/symbols/jit/jit_code.h"

struct jit_cfi {
	Dwarf_Frame *frame; /* NULL if there are no rules for the address. */
	Dwarf_CFI *cfi;
	Elf *elf;
	void *image;
};

/* Read the rules at @address, for a little-endian @machine (EM_*) of 64 bits. Always close it. */
struct jit_cfi jit_cfi_open(struct pool *pool, const struct jit_function *function,
			    uint16_t machine, uint64_t address);
void jit_cfi_close(struct jit_cfi *cfi);
