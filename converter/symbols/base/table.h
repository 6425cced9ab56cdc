/* A module's symbols, from whatever source. Add them all, finish the table, then look up. */
#pragma once

#include "converter/symbols/base/ranges.h"
#include "libformat/binary/listing.h"

/* Among names for one address, a later binding here is preferred, as in perf. */
enum symbol_binding {
	SYMBOL_OBSOLETE, /* Of an old version, kept for old programs: glibc's cfree for free. */
	SYMBOL_WEAK,
	SYMBOL_LOCAL,
	SYMBOL_GLOBAL,
};

struct symbol {
	uint64_t address, size;
	const char *name;  /* Borrowed. */
	const char *group; /* For a kernel symbol, its module; else NULL. */
	uint32_t namesake; /* 1 + the index of the next symbol of this name; or 0. */
	uint8_t binding;
	bool inferred; /* `size` is only an upper bound: the next symbol ends it sooner. */
	bool stub;     /* A PLT entry. */
};

static inline struct symbol symbol_from_listing(const struct listed_symbol *listed)
{
	return (struct symbol){ listed->address, listed->size, listed->name, listed->module,
				.binding = SYMBOL_GLOBAL };
}

/* A zeroed table is empty. */
struct symbol_table {
	struct symbol *items;
	size_t count, capacity;
	struct ranges ranges;
	struct prec_map by_name; /* Made on first use. */
};

void symbol_table_add(struct pool *pool, struct symbol_table *table, const struct symbol *symbol);

/*
 * Choose among aliases, bound the inferred sizes, and drop labels that lie inside a function.
 * After adding more symbols, call it again.
 */
void symbol_table_finish(struct pool *pool, struct symbol_table *table);
void symbol_table_free(struct symbol_table *table);

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);

/*
 * A system call without arguments has one body for 32-bit and 64-bit processes. This gives the name
 * for the former, if that is not @first but another at its address; or NULL.
 */
const struct symbol *symbol_table_32_bit_entry(const struct symbol_table *table,
					       const struct symbol *first);

/* The symbols called @name, aliases included, by address: start with @previous NULL. */
const struct symbol *symbol_table_named(struct pool *pool, struct symbol_table *table,
					const char *name, const struct symbol *previous);
