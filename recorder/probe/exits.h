/*
 * Where a function ends its calls. The kernel's return probe replaces the return address, which
 * kills a program that throws through it, or that moves or switches stacks as Go and coroutines do.
 * Probes on the function's own exits leave the stack alone.
 */
#pragma once

#include "libformat/binary/elf_file.h"

/* The first three are texts as places.h has them. A zeroed one is empty. */
struct function_exits {
	struct prec_buf returns;
	struct prec_buf tail_calls; /* Jumps to another function, which returns in its place. */
	struct prec_buf restarts;   /* Jumps to its own entry. */
	uint64_t *targets;	    /* For each tail call, an offset in the file; 0 if computed. */
	size_t target_count, target_capacity;
	uint64_t entry; /* The offset at which a probe sees each call most cheaply. */
};

void exits_free(struct function_exits *exits);

/*
 * Add those of the function around @offset of @file, which is in memory. Fails, for the user to
 * read, where they cannot be told for sure.
 */
int exits_find(const struct elf_file *file, uint64_t offset, struct function_exits *exits,
	       struct prec_error *err);

/* Why the kernel's return probe is apt to kill a program of @file; NULL if nothing shows that. */
const char *exits_kernel_hazard(const struct elf_file *file);
