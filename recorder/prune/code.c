#include "recorder/prune/code.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libformat/base/buf.h"

enum {
	/* A shared set with more ranges than this becomes a base, unless that is one too many. */
	MAX_COPIED_RANGES = 64,
	MAX_DEPTH = 4,
};

/* Without branches, which could not be predicted. */
size_t code_set_search(const struct code_set *set, uint64_t address)
{
	size_t first = 0;

	if (!set->count)
		return 0;
	for (size_t left = set->count; left > 1; left -= left / 2)
		first += set->ranges[first + left / 2].start > address ? left / 2 : 0;
	return first + (set->ranges[first].start > address);
}

static bool covers(const struct code_set *set, uint64_t start, uint64_t end)
{
	for (; set; set = set->base) {
		size_t index = code_set_search(set, start);

		if (index < set->count && end <= set->ranges[index].end)
			return true;
	}
	return false;
}

struct code_set *code_set_share(struct code_set *set)
{
	if (set)
		set->users++;
	return set;
}

void code_set_release(struct code_set *set)
{
	for (struct code_set *base; set && !--set->users; set = base) {
		base = set->base;
		free(set->ranges);
		free(set);
	}
}

/* A set of the same addresses as @old, with one user. NULL if memory ran out. */
static struct code_set *derive(struct code_set *old)
{
	struct code_set *set = malloc(sizeof(*set));

	if (!set)
		return NULL;
	*set = old ? *old : (struct code_set){ .low = UINT64_MAX };
	set->users = 1;
	set->ranges = NULL;
	set->capacity = 0;
	if (set->count > MAX_COPIED_RANGES && set->depth < MAX_DEPTH) {
		set->base = old;
		set->depth++;
		set->count = 0;
	}
	if (!prec_grow_array(&set->ranges, &set->capacity, set->count + 1, sizeof(*set->ranges))) {
		free(set);
		return NULL;
	}
	if (old)
		memcpy(set->ranges, old->ranges, set->count * sizeof(*set->ranges));
	code_set_share(set->base);
	return set;
}

static void mark_granules(struct code_set *set, uint64_t start, uint64_t last)
{
	uint64_t first = start >> CODE_GRANULE_SHIFT;
	uint64_t more = MIN((last >> CODE_GRANULE_SHIFT) - first, 64 * CODE_GRANULE_WORDS);

	for (uint64_t granule = first; granule <= first + more; granule++)
		set->granules[granule / 64 % CODE_GRANULE_WORDS] |= 1ULL << granule % 64;
}

bool code_set_add(struct code_set **set, uint64_t start, uint64_t end)
{
	if (start >= end || covers(*set, start, end))
		return true;
	struct code_set *own = *set && (*set)->users == 1 ? *set : derive(*set);

	if (!own || !prec_grow(own->ranges, own->capacity, own->count + 1))
		return false;
	if (own != *set)
		code_set_release(*set);
	*set = own;
	own->low = MIN(own->low, start);
	own->high = MAX(own->high, end);
	mark_granules(own, start, end - 1);
	size_t first = code_set_search(own, end), after = first;

	for (; after < own->count && own->ranges[after].end >= start; after++) {
		start = MIN(start, own->ranges[after].start);
		end = MAX(end, own->ranges[after].end);
	}
	memmove(own->ranges + first + 1, own->ranges + after,
		(own->count - after) * sizeof(*own->ranges));
	own->ranges[first] = (struct code_range){ start, end };
	own->count = own->count + 1 - (after - first);
	return true;
}
