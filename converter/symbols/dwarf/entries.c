#include "converter/symbols/dwarf/entries.h"

#include <dwarf.h>
#include <stdlib.h>

struct scan {
	struct pool *pool;
	struct live_code code;
	struct entry_index *index;
};

bool entry_add_ranges(struct pool *pool, struct live_code code, Dwarf_Die *die,
		      struct ranges *ranges, size_t value)
{
	size_t before = ranges->count;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start >= code.start)
			ranges_add(pool, ranges, start + code.shift, end + code.shift, value);
	return ranges->count > before;
}

static void add_function(const struct scan *scan, Dwarf_Die *die)
{
	struct entry_index *index = scan->index;
	size_t first = index->ranges.count;

	if (pool_grow(scan->pool, index->items, index->capacity, index->count + 1) &&
	    entry_add_ranges(scan->pool, scan->code, die, &index->ranges, index->count))
		index->items[index->count++] =
			(struct debug_entry){ die->addr,
					      .start = index->ranges.items[first].start };
}

static bool may_hold_functions(int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_lexical_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return true;
	default:
		return false;
	}
}

static void index_functions(const struct scan *scan, Dwarf_Die *scope, int depth)
{
	Dwarf_Die die;

	if (depth == DEBUG_MAX_NESTING || dwarf_child(scope, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (!may_hold_functions(tag) ||
		    (tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration)))
			continue;
		if (tag == DW_TAG_subprogram)
			add_function(scan, &die);
		index_functions(scan, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void index_calls(const struct scan *scan, Dwarf_Die *scope, uint32_t caller, int depth)
{
	struct entry_index *index = scan->index;
	Dwarf_Die die;

	if (depth == DEBUG_MAX_NESTING || dwarf_child(scope, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		    tag == DW_TAG_catch_block) {
			index_calls(scan, &die, caller, depth + 1);
		} else if (tag == DW_TAG_inlined_subroutine &&
			   pool_grow(scan->pool, index->items, index->capacity, index->count + 1)) {
			entry_add_ranges(scan->pool, scan->code, &die, &index->ranges,
					 index->count);
			index->items[index->count++] =
				(struct debug_entry){ die.addr, .caller = caller };
			index_calls(scan, &die, index->count, depth + 1);
		}
	} while (dwarf_siblingof(&die, &die) == 0);
}

void entry_index_read(struct pool *pool, struct live_code code, Dwarf_Die *root,
		      struct entry_index *index)
{
	const struct scan scan = { pool, code, index };

	if (dwarf_tag(root) == DW_TAG_subprogram)
		index_calls(&scan, root, 0, 0);
	else
		index_functions(&scan, root, 0);
	ranges_sort(&index->ranges);
}

void entry_index_free(struct entry_index *index)
{
	free(index->items);
	ranges_free(&index->ranges);
}
