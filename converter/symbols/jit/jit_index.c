#include "converter/symbols/jit/jit_index.h"

#include "converter/symbols/base/ranges.h"

#include <limits.h>
#include <stdlib.h>

#include "converter/symbols/base/sort.h"

/* Both are in one array, in the order of the files. */
static bool is_better(const struct jit_function *a, const struct jit_function *b)
{
	if (a->cut != b->cut)
		return b->cut;
	if (a->earliest_ns != b->earliest_ns)
		return a->earliest_ns > b->earliest_ns;
	return a > b;
}

static int compare_worst_first(const void *left, const void *right)
{
	const struct jit_function *a = *(const struct jit_function *const *)left;
	const struct jit_function *b = *(const struct jit_function *const *)right;

	return is_better(a, b) - is_better(b, a);
}

static int compare_bounds(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

/* The leaf of the stretch that holds @address; 0 if that is below all. */
static size_t leaf_of(const struct jit_index *index, uint64_t address)
{
	size_t low = 0, high = index->bound_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index->bounds[middle] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? index->bound_count + low - 1 : 0;
}

/* The first pass counts each node's entries, and the second fills them in from their end. */
static void put(struct jit_index *index, size_t node, const struct jit_code *code,
		const struct jit_function *function)
{
	index->has_rules[node] |= function->eh_frame.size != 0;
	if (index->entries)
		index->entries[--index->starts[node]] = (uint32_t)(function - code->items);
	else
		index->starts[node]++;
}

static void spread(struct jit_index *index, const struct jit_code *code,
		   const struct jit_function *const *functions, size_t count)
{
	while (count--) {
		const struct jit_function *function = functions[count];
		size_t from = leaf_of(index, function->address);
		size_t to = leaf_of(index, function->address + function->size);

		for (; from < to; from /= 2, to /= 2) {
			if (from % 2)
				put(index, from++, code, function);
			if (to % 2)
				put(index, --to, code, function);
		}
	}
}

static bool build(struct jit_index *index, const struct jit_code *code,
		  const struct jit_function **functions)
{
	size_t count = 0;

	for (const struct jit_function *at = code->items; at < code->items + code->count; at++) {
		if (at->address >= at->address + at->size || at->child)
			continue;
		index->bounds[2 * count] = at->address;
		index->bounds[2 * count + 1] = at->address + at->size;
		functions[count++] = at;
	}
	sort_unless_sorted(functions, count, sizeof(*functions), compare_worst_first);
	sort_unless_sorted(index->bounds, 2 * count, sizeof(*index->bounds), compare_bounds);
	size_t distinct = 0;

	for (size_t i = 0; i < 2 * count; i++)
		if (!distinct || index->bounds[i] != index->bounds[distinct - 1])
			index->bounds[distinct++] = index->bounds[i];
	index->starts = calloc(2 * distinct + 1, sizeof(*index->starts));
	index->has_rules = calloc(2 * distinct + 1, sizeof(*index->has_rules));
	if (!index->starts || !index->has_rules)
		return false;
	index->bound_count = distinct;
	spread(index, code, functions, count);
	for (size_t node = 1; node <= 2 * distinct; node++)
		index->starts[node] += index->starts[node - 1];
	index->entries = calloc(index->starts[2 * distinct] + 1, sizeof(*index->entries));
	if (index->entries)
		spread(index, code, functions, count);
	return index->entries;
}

void jit_index_build(struct pool *pool, struct jit_index *index, const struct jit_code *code)
{
	struct jit_index previous = *index;

	*index = (struct jit_index){ 0 };
	jit_index_free(&previous);
	if (!code->count)
		return;
	const struct jit_function **functions = calloc(code->count, sizeof(*functions));

	index->bounds = calloc(2 * code->count, sizeof(*index->bounds));
	if (!pool_check(pool, functions && index->bounds && build(index, code, functions)))
		jit_index_free(index);
	free(functions);
}

void jit_index_free(struct jit_index *index)
{
	free(index->bounds);
	free(index->starts);
	free(index->entries);
	free(index->has_rules);
	*index = (struct jit_index){ 0 };
}

/* The entries of a node that have not been taken yet. */
struct pile {
	const uint32_t *bottom, *top;
};

static struct pile pile_up_to(const struct jit_index *index, const struct jit_code *code,
			      size_t node, uint64_t horizon_ns)
{
	size_t low = index->starts[node], high = index->starts[node + 1];

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (code->items[index->entries[middle]].earliest_ns > horizon_ns)
			high = middle;
		else
			low = middle + 1;
	}
	return (struct pile){ index->entries + index->starts[node], index->entries + low };
}

/* NULL if all are empty. */
static const struct jit_function *take_best(const struct jit_code *code, struct pile *piles,
					    size_t count)
{
	struct pile *best = NULL;

	for (struct pile *at = piles; at < piles + count; at++)
		if (at->top > at->bottom &&
		    (!best || is_better(&code->items[at->top[-1]], &code->items[best->top[-1]])))
			best = at;
	return best ? &code->items[*--best->top] : NULL;
}

void jit_index_find(const struct jit_index *index, const struct jit_code *code, uint64_t address,
		    uint64_t time_ns, uint64_t horizon_ns, struct jit_finding *found)
{
	struct pile piles[CHAR_BIT * sizeof(size_t)];
	const struct jit_function *next;
	size_t count = 0;

	for (size_t node = leaf_of(index, address); node; node /= 2)
		if (index->starts[node] < index->starts[node + 1])
			piles[count++] = pile_up_to(index, code, node, horizon_ns);
	while (!found->is_whole && (next = take_best(code, piles, count)) &&
	       !(next->cut && found->count)) {
		found->has_more = found->count == JIT_MAX_FOUND;
		found->is_whole = found->has_more || next->latest_ns <= time_ns;
		if (!found->has_more)
			found->code[found->count++] = next;
	}
}

bool jit_index_covers(const struct jit_index *index, uint64_t address)
{
	for (size_t node = leaf_of(index, address); node; node /= 2)
		if (index->starts[node] < index->starts[node + 1])
			return true;
	return false;
}

uint64_t jit_finding_hash(const struct jit_finding *found)
{
	uint64_t hash = found->has_more;

	for (size_t i = 0; i < found->count; i++)
		hash = prec_mix(hash ^ (found->code[i]->number + UINT64_C(1)) << 1);
	return hash;
}

bool jit_index_has_rules(const struct jit_index *index, uint64_t address)
{
	for (size_t node = leaf_of(index, address); node; node /= 2)
		if (index->has_rules[node])
			return true;
	return false;
}
