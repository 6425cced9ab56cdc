/* kallsyms has no sizes, but it lists everything, so each symbol ends at the next. */
#include "converter/symbols/kernel/kallsyms.h"

#include <stdlib.h>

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

/* Of several names for an address the last is kept, as in perf. */
static void add_entries(struct pool *pool, const struct listed_symbol *entries, size_t count,
			struct symbol_table *table)
{
	const struct listed_symbol *chosen = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct listed_symbol *next = i + 1 < count ? &entries[i + 1] : NULL;

		if (kallsyms_is_code(entries[i].type) && !kallsyms_ends_section(entries[i].name))
			chosen = &entries[i];
		if (!chosen || (next && next->address == chosen->address))
			continue;
		struct symbol symbol = symbol_from_listing(chosen);

		symbol.size = SMALLEST_PAGE - symbol.address % SMALLEST_PAGE;
		if (next) {
			uint64_t gap = next->address - symbol.address;
			bool is_generated = symbol.group && (!strcmp(symbol.group, "[bpf]") ||
							     prec_starts_with(symbol.group, "[__"));

			if (gap < symbol.size || (same_module(chosen, next) && !is_generated))
				symbol.size = gap;
		}
		symbol_table_add(pool, table, &symbol);
		chosen = NULL;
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
		if (!entry.module)
			note_mark(&entry, reference_name, marks);
		entries[count++] = entry;
	}
	sort_unless_sorted(entries, count, sizeof(*entries), compare_entries);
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
		struct symbol symbol = symbol_from_listing(&listed);

		if (!symbol.address || !symbol.size)
			continue;
		if (table->count && table->items[table->count - 1].address == symbol.address)
			table->count--;
		symbol_table_add(pool, table, &symbol);
	}
}

bool kallsyms_is_module(const char *group, const char *name)
{
	if (!group)
		return false;
	group++;
	name += *name == '[';
	while (*group && *group != ']' && *group == (*name == '-' ? '_' : *name)) {
		group++;
		name++;
	}
	return *group == ']' && (*name == ']' || prec_starts_with(name, ".ko"));
}
