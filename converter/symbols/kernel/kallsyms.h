/* Kernel symbol lists as tables. Each symbol's group is its module. */
#pragma once

#include "converter/symbols/base/table.h"

/* Addresses that tell one kernel, and one boot of it, from another; 0 where absent. */
struct kallsyms_marks {
	uint64_t reference; /* Of the symbol that the kernel's mapping is named after. */
	uint64_t ends[3];   /* Of kallsyms_end_names. */
};

/* The symbols at which versions of perf end the kernel's mapping. */
extern const char *const kallsyms_end_names[3];

enum kallsyms_size {
	KALLSYMS_SIZE_UNKNOWN,
	KALLSYMS_SIZE_AGREES,
	KALLSYMS_SIZE_DIFFERS,
};

enum kallsyms_size kallsyms_compare_size(const struct kallsyms_marks *marks, uint64_t mapped_size);

/* Add the code symbols of a /proc/kallsyms. One whose addresses were hidden adds none. */
void kallsyms_add(struct pool *pool, struct prec_buf *text, const char *reference_name,
		  struct symbol_table *table, struct kallsyms_marks *marks);

/* Add a recording's own list, which has sizes. */
void kallsyms_add_sized(struct pool *pool, struct prec_buf *text, struct symbol_table *table);
