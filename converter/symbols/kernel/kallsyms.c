/* kallsyms has no sizes, but it lists everything, so each symbol ends at the next. */
#include "converter/symbols/kernel/kallsyms.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "converter/symbols/base/sort.h"

/* What follows the last symbol of a module may be anything, so it ends with its page. */
#define SMALLEST_PAGE 4096

/* A mapping that is larger was not ended at a symbol, but at whatever came next. */
#define MAX_KERNEL_BYTES (256 << 20)

const char *const kallsyms_end_names[] = { "_etext", "_edata", "_end" };

/* Equal addresses stay in the order of the text. */
static int compare_entries(const void *left, const void *right)
{
	const struct listed_symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

static bool same_module(const struct listed_symbol *a, const struct listed_symbol *b)
{
	return a->module && b->module ? !strcmp(a->module, b->module) : a->module == b->module;
}

static void note_mark(const struct listed_symbol *symbol, const char *reference_name,
		      struct kallsyms_marks *marks)
{
	if (!strcmp(symbol->name, reference_name))
		marks->reference = symbol->address;
	for (size_t i = 0; i < PREC_COUNT_OF(marks->ends); i++)
		if (!strcmp(symbol->name, kallsyms_end_names[i]))
			marks->ends[i] = symbol->address;
}

enum kallsyms_size kallsyms_compare_size(const struct kallsyms_marks *marks, uint64_t mapped_size)
{
	enum kallsyms_size evidence = KALLSYMS_SIZE_UNKNOWN;

	if (!mapped_size || mapped_size > MAX_KERNEL_BYTES)
		return KALLSYMS_SIZE_UNKNOWN;
	for (size_t i = 0; i < PREC_COUNT_OF(marks->ends); i++) {
		if (marks->ends[i] - marks->reference == mapped_size)
			return KALLSYMS_SIZE_AGREES;
		if (marks->ends[i])
			evidence = KALLSYMS_SIZE_DIFFERS;
	}
	return evidence;
}

/* A name that marks a place, or that the build derives, loses to any other at its address. */
static struct symbol kernel_symbol(const struct listed_symbol *listed)
{
	static const char *const marks[] = { "__*_start", "__*_end", "__pi_*", "init_module",
					     "cleanup_module" };
	struct symbol symbol = symbol_from_listing(listed);

	for (size_t i = 0; (*symbol.name == '_' || symbol.group) && i < PREC_COUNT_OF(marks); i++)
		if (fnmatch(marks[i], symbol.name, 0) == 0)
			symbol.binding = SYMBOL_OBSOLETE;
	return symbol;
}

/* @next is the first at a higher address, or NULL. */
static uint64_t size_of(const struct listed_symbol *symbol, const struct listed_symbol *next)
{
	uint64_t size = SMALLEST_PAGE - symbol->address % SMALLEST_PAGE;
	bool is_generated = symbol->module && (!strcmp(symbol->module, "[bpf]") ||
					       prec_starts_with(symbol->module, "[__"));

	if (next && (next->address - symbol->address < size ||
		     (same_module(symbol, next) && !is_generated)))
		return next->address - symbol->address;
	return size;
}

static void add_entries(struct pool *pool, const struct listed_symbol *entries, size_t count,
			struct symbol_table *table)
{
	for (size_t i = 0, next = 0; i < count; i++) {
		while (next < count && entries[next].address == entries[i].address)
			next++;
		if (!kallsyms_is_code(entries[i].type) || kallsyms_ends_section(entries[i].name))
			continue;
		bool is_alone =
			next == i + 1 && (!i || entries[i - 1].address != entries[i].address);
		struct symbol symbol =
			is_alone ? symbol_from_listing(&entries[i]) : kernel_symbol(&entries[i]);

		symbol.size = size_of(&entries[i], next < count ? &entries[next] : NULL);
		symbol_table_add(pool, table, &symbol);
	}
}

void kallsyms_add(struct pool *pool, struct prec_buf *text, const char *reference_name,
		  struct symbol_table *table, struct kallsyms_marks *marks)
{
	struct listed_symbol *entries = NULL, entry;
	size_t count = 0, capacity = 0;
	struct listing listing;

	*marks = (struct kallsyms_marks){ 0 };
	pool_check(pool, listing_begin(&listing, text));
	while (listing_next_kallsyms(&listing, &entry) &&
	       pool_grow(pool, entries, capacity, count + 1)) {
		if (!entry.address || *entry.name == '$')
			continue;
		if (!entry.module && (*entry.name == '_' || *entry.name == *reference_name))
			note_mark(&entry, reference_name, marks);
		entries[count++] = entry;
	}
	sort_by_address(entries, count, sizeof(*entries), compare_entries);
	add_entries(pool, entries, count, table);
	free(entries);
}

void kallsyms_add_sized(struct pool *pool, struct prec_buf *text, struct symbol_table *table)
{
	struct listing listing;
	struct listed_symbol listed;

	pool_check(pool, listing_begin(&listing, text));
	while (listing_next_sized(&listing, &listed)) {
		kallsyms_split_module(&listed);
		struct symbol symbol = kernel_symbol(&listed);

		if (symbol.address && symbol.size)
			symbol_table_add(pool, table, &symbol);
	}
}
