/* What unwinding must know about an architecture. Registers go by their DWARF numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define UNWIND_REGISTERS 32
/* Its DWARF number, and its bit in sample_regs_user. */
#define ARM64_VG 46

/* The code that a signal handler returns to, for systems that give it no unwind data. */
struct signal_return {
	uint8_t code[9];
	size_t code_size;
	/* Where the kernel saved each interrupted register, above the stack pointer; 0 if not. */
	uint16_t register_offsets[UNWIND_REGISTERS];
	uint16_t pc_offset;
};

struct unwind_target {
	uint16_t machine; /* EM_* */
	uint8_t word_size;
	uint8_t register_count;
	uint8_t sp, fp;
	uint8_t return_column;
	uint8_t call_push; /* Bytes that a call puts on the stack. */
	uint8_t perf_pc;   /* The program counter's bit in sample_regs_user. */
	uint8_t perf_bits[UNWIND_REGISTERS];
	const struct signal_return *signal_return; /* Or NULL. */
};

/* NULL for an architecture that cannot be unwound. @abi is the sample's; see unwind_input for the
 * others. */
const struct unwind_target *unwind_target_for_sample(const char *arch, uint64_t abi, uint64_t mask);
const struct unwind_target *unwind_target_for_machine(uint16_t machine);
