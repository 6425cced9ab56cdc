/*
 * The kernel's functions, by address. Reading /proc/kallsyms costs the kernel a tenth of a second
 * and gives megabytes, so it is read once and kept packed, in buckets that are searched alone.
 */
#pragma once

#include "libformat/base/buf.h"

struct kernel_symbol {
	uint64_t start, size;
	const char *name; /* With "\t[MODULE]" after a module's. */
};

struct kallsyms_bucket {
	uint64_t start, end; /* Around all its symbols. Those of different modules can overlap. */
	size_t offset, size; /* In the table's `symbols`. */
};

/* A zeroed table is empty. */
struct kallsyms {
	struct prec_buf symbols;
	struct kallsyms_bucket *buckets;
	size_t count, capacity;
};

/* Replace the table. It is left empty if the list cannot be read, or hides its addresses. */
int kallsyms_load(struct kallsyms *table, const char *path, struct prec_error *err);
void kallsyms_deinit(struct kallsyms *table);

/* Returns 0 to go on, or -1 with @err set. The symbol lasts only for the call. */
typedef int kallsyms_visitor(void *context, const struct kernel_symbol *symbol,
			     struct prec_error *err);

/* Visit each symbol that holds any of @addresses, which are in ascending order; all, for NULL. */
int kallsyms_find(const struct kallsyms *table, const uint64_t *addresses, size_t count,
		  kallsyms_visitor *visit, void *context, struct prec_error *err);
