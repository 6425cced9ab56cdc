/* The tables of the three architectures that can be unwound. */
#include "converter/unwind/target.h"

#include <elf.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <string.h>

/* `mov $15, %rax; syscall`, with a ucontext at the stack pointer. */
static const struct signal_return x86_64_signal_return = {
	.code = { 0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05 },
	.code_size = 9,
	.register_offsets = { [0] = 144,
			      [1] = 136,
			      [2] = 152,
			      [3] = 128,
			      [4] = 112,
			      [5] = 104,
			      [6] = 120,
			      [7] = 160,
			      [8] = 40,
			      [9] = 48,
			      [10] = 56,
			      [11] = 64,
			      [12] = 72,
			      [13] = 80,
			      [14] = 88,
			      [15] = 96 },
	.pc_offset = 168,
};

/* `mov x8, #139; svc #0`, with a siginfo and then a ucontext at the stack pointer. */
static const struct signal_return arm64_signal_return = {
	.code = { 0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4 },
	.code_size = 8,
	.register_offsets = { [0] = 312,  [1] = 320,  [2] = 328,  [3] = 336,  [4] = 344,
			      [5] = 352,  [6] = 360,  [7] = 368,  [8] = 376,  [9] = 384,
			      [10] = 392, [11] = 400, [12] = 408, [13] = 416, [14] = 424,
			      [15] = 432, [16] = 440, [17] = 448, [18] = 456, [19] = 464,
			      [20] = 472, [21] = 480, [22] = 488, [23] = 496, [24] = 504,
			      [25] = 512, [26] = 520, [27] = 528, [28] = 536, [29] = 544,
			      [30] = 552, [31] = 560 },
	.pc_offset = 568,
};

static const struct unwind_target x86_64 = {
	.machine = EM_X86_64,
	.word_size = 8,
	.register_count = 17,
	.sp = 7,
	.fp = 6,
	.return_column = 16,
	.call_push = 8,
	.perf_pc = 8,
	.perf_bits = { [0] = 0,
		       [1] = 3,
		       [2] = 2,
		       [3] = 1,
		       [4] = 4,
		       [5] = 5,
		       [6] = 6,
		       [7] = 7,
		       [8] = 16,
		       [9] = 17,
		       [10] = 18,
		       [11] = 19,
		       [12] = 20,
		       [13] = 21,
		       [14] = 22,
		       [15] = 23,
		       [16] = 8 },
	.signal_return = &x86_64_signal_return,
};

static const struct unwind_target x86_32 = {
	.machine = EM_386,
	.word_size = 4,
	.register_count = 9,
	.sp = 4,
	.fp = 5,
	.return_column = 8,
	.call_push = 4,
	.perf_pc = 8,
	.perf_bits = { [0] = 0,
		       [1] = 2,
		       [2] = 3,
		       [3] = 1,
		       [4] = 7,
		       [5] = 6,
		       [6] = 4,
		       [7] = 5,
		       [8] = 8 },
};

static const struct unwind_target arm64 = {
	.machine = EM_AARCH64,
	.word_size = 8,
	.register_count = 32,
	.sp = 31,
	.fp = 29,
	.return_column = 30,
	.call_push = 0,
	.perf_pc = 32,
	.perf_bits = { [0] = 0,	  [1] = 1,   [2] = 2,	[3] = 3,   [4] = 4,   [5] = 5,	 [6] = 6,
		       [7] = 7,	  [8] = 8,   [9] = 9,	[10] = 10, [11] = 11, [12] = 12, [13] = 13,
		       [14] = 14, [15] = 15, [16] = 16, [17] = 17, [18] = 18, [19] = 19, [20] = 20,
		       [21] = 21, [22] = 22, [23] = 23, [24] = 24, [25] = 25, [26] = 26, [27] = 27,
		       [28] = 28, [29] = 29, [30] = 30, [31] = 31 },
	.signal_return = &arm64_signal_return,
};

static bool is_x86(const char *arch)
{
	return !strcmp(arch, "x86_64") || !strcmp(arch, "i686") || !strcmp(arch, "i386");
}

const struct unwind_target *unwind_target_for_sample(const char *arch, uint64_t abi, uint64_t mask)
{
	bool narrow = (abi & 3) == PERF_SAMPLE_REGS_ABI_32;

	/* A killed perf leaves no architecture; its default masks tell the two apart. */
	if (!arch || !*arch) {
		if ((uint32_t)mask == UINT32_MAX && mask >> 32 & 1)
			arch = "aarch64";
		else if ((mask & 0xf1c0) == 0x01c0)
			arch = "x86_64";
		else
			return NULL;
	}
	if (is_x86(arch))
		return narrow ? &x86_32 : &x86_64;
	if (!strcmp(arch, "aarch64") || !strcmp(arch, "arm64"))
		return narrow ? NULL : &arm64;
	return NULL;
}

const struct unwind_target *unwind_target_for_machine(uint16_t machine)
{
	switch (machine) {
	case EM_X86_64:
		return &x86_64;
	case EM_386:
		return &x86_32;
	case EM_AARCH64:
		return &arm64;
	default:
		return NULL;
	}
}
