/*
 * Where a function ends its calls. The kernel's return probe replaces the return address, which
 * kills a program that throws through it, or that moves or switches stacks as Go and coroutines do.
 * Probes on the function's own exits leave the stack alone.
 */
#pragma once

#include "libformat/binary/elf_file.h"

/* Both are texts as places.h has them. */
struct function_exits {
	struct prec_buf returns;
	struct prec_buf tail_calls; /* Jumps to another function, which returns in its place. */
};

/*
 * Add those of the function around @offset of @file, which is in memory. Fails, for the user to
 * read, where they cannot be told for sure.
 */
int exits_find(const struct elf_file *file, uint64_t offset, struct function_exits *exits,
	       struct prec_error *err);

/* Why the kernel's return probe is apt to kill a program of @file; NULL if nothing shows that. */
const char *exits_kernel_hazard(const struct elf_file *file);
