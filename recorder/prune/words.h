/*
 * Which words of a sample's registers, stack copy and user chain are kept: the addresses of the
 * process's code, and those of the stack that can lead an unwinder to one. No unwind rule is read.
 *
 * The cost is a few instructions for each word that the kernel copied, and a search for those that
 * are near to code.
 */
#pragma once

#include "libformat/base/limits.h"
#include "recorder/prune/images.h"

/* What pruning knows of a processor. Registers have perf's numbers. */
struct prune_arch {
	unsigned sp, fp;
	uint64_t kept_registers; /* Whatever they hold. */
	uint64_t user_end;	 /* Code lies below this, unless a program asks for more. */
	uint64_t signature;	 /* The bits that sign a return address. */
};

struct prune_arch prune_arch_of_host(void);

/* Holds the parts of one pruned sample. */
struct kept_words {
	struct code_hints hints;
	uint64_t registers[64];
	uint64_t chain[PREC_MAX_RECORD_BYTES / 8];
	uint16_t offsets[PREC_MAX_RECORD_BYTES / 4 + 1];
	uint8_t values[PREC_MAX_RECORD_BYTES];
};

/*
 * Prune @sample, which is in the host's byte order, and then borrows from @kept. The registers in
 * the mask @asked stay as they are.
 */
void prune_words(const struct prune_arch *arch, struct known_code code, uint64_t asked,
		 struct prec_sample *sample, struct kept_words *kept);
