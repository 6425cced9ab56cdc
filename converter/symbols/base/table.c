/* Symbols sorted by address and then by preference; the ranges hold only the preferred ones. */
#include "converter/symbols/base/table.h"

#include <stdlib.h>
#include <xxhash.h>

#include "converter/symbols/base/sort.h"

void symbol_table_add(struct pool *pool, struct symbol_table *table, const struct symbol *symbol)
{
	if (pool_grow(pool, table->items, table->capacity, table->count + 1))
		table->items[table->count++] = *symbol;
}

static bool is_32_bit_entry(const char *name)
{
	return prec_starts_with(name, "__ia32_");
}

/* The name that a programmer would have written has the fewest underscores in front. */
static int compare_names(const char *a, const char *b)
{
	size_t a_hidden = strspn(a, "_"), b_hidden = strspn(b, "_");
	size_t a_length = strlen(a), b_length = strlen(b);

	if (a_hidden != b_hidden)
		return a_hidden < b_hidden ? -1 : 1;
	if (a_length != b_length)
		return a_length > b_length ? -1 : 1;
	return strcmp(a, b);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	if (a->inferred != b->inferred)
		return a->inferred - b->inferred;
	if (is_32_bit_entry(a->name) != is_32_bit_entry(b->name))
		return is_32_bit_entry(a->name) ? 1 : -1;
	if (a->binding != b->binding)
		return b->binding - a->binding;
	return compare_names(a->name, b->name);
}

static uint64_t symbol_end(const struct symbol *symbol)
{
	uint64_t end = symbol->address + symbol->size;

	return end < symbol->address ? UINT64_MAX : end;
}

static void bound_inferred_sizes(struct symbol_table *table)
{
	uint64_t next = UINT64_MAX;

	for (size_t i = table->count; i--;) {
		struct symbol *symbol = &table->items[i];

		if (i + 1 < table->count && symbol[1].address != symbol->address)
			next = symbol[1].address;
		if (symbol->inferred && symbol->size > next - symbol->address)
			symbol->size = next - symbol->address;
	}
}

void symbol_table_finish(struct pool *pool, struct symbol_table *table)
{
	uint64_t covered = 0; /* The highest end so far. */

	sort_by_address(table->items, table->count, sizeof(*table->items), compare_symbols);
	bound_inferred_sizes(table);
	table->ranges.count = 0;
	prec_map_clear(&table->by_name);
	for (size_t i = 0; i < table->count; i++) {
		const struct symbol *symbol = &table->items[i];
		bool is_alias = i && symbol[-1].address == symbol->address;
		uint64_t end = symbol_end(symbol);

		if (symbol->inferred ? symbol->address < covered : is_alias && end <= covered)
			continue;
		ranges_add(pool, &table->ranges, symbol->address, end, i);
		if (end > covered)
			covered = end;
	}
	ranges_sort(&table->ranges);
}

void symbol_table_free(struct symbol_table *table)
{
	free(table->items);
	ranges_free(&table->ranges);
	prec_map_free(&table->by_name);
	*table = (struct symbol_table){ 0 };
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const struct range *range = ranges_find(&table->ranges, address);

	return range ? &table->items[range->value] : NULL;
}

const struct symbol *symbol_table_32_bit_entry(const struct symbol_table *table,
					       const struct symbol *first)
{
	for (const struct symbol *at = first + 1;
	     at < table->items + table->count && at->address == first->address; at++)
		if (is_32_bit_entry(at->name))
			return at;
	return NULL;
}

static uint64_t hash_name(const char *name)
{
	return XXH3_64bits(name, strlen(name));
}

static bool index_names(struct pool *pool, struct symbol_table *table)
{
	for (size_t i = table->count; i--;) {
		uint64_t *first = prec_map_insert(&table->by_name, hash_name(table->items[i].name));

		if (!pool_check(pool, first))
			return false;
		table->items[i].namesake = (uint32_t)*first;
		*first = i + 1;
	}
	return true;
}

const struct symbol *symbol_table_named(struct pool *pool, struct symbol_table *table,
					const char *name, const struct symbol *previous)
{
	if (!table->by_name.count && !index_names(pool, table))
		return NULL;
	const uint64_t *first = prec_map_find(&table->by_name, hash_name(name));
	uint64_t position = first ? *first : 0;

	if (previous)
		position = previous->namesake;
	while (position && strcmp(table->items[position - 1].name, name) != 0)
		position = table->items[position - 1].namesake;
	return position ? &table->items[position - 1] : NULL;
}
