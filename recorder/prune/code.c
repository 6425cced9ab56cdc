#include "recorder/prune/code.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libformat/base/buf.h"

/* Without branches, which could not be predicted. */
size_t code_set_search(const struct code_set *set, uint64_t address)
{
	size_t first = 0;

	if (!set || !set->count)
		return 0;
	for (size_t left = set->count; left > 1; left -= left / 2)
		first += set->ranges[first + left / 2].start > address ? left / 2 : 0;
	return first + (set->ranges[first].start > address);
}

static bool covers(const struct code_set *set, uint64_t start, uint64_t last)
{
	size_t index = code_set_search(set, start);

	return set && index < set->count && last < set->ranges[index].end;
}

struct code_set *code_set_share(struct code_set *set)
{
	if (set)
		set->users++;
	return set;
}

void code_set_release(struct code_set *set)
{
	if (!set || --set->users)
		return;
	free(set->ranges);
	free(set);
}

/* Make *@set the caller's alone, with room for one more range. */
static bool prepare_to_add(struct code_set **set)
{
	struct code_set *old = *set;

	if (old && old->users == 1)
		return prec_grow(old->ranges, old->capacity, old->count + 1);
	struct code_set *own = calloc(1, sizeof(*own));

	if (!own || !prec_grow_array(&own->ranges, &own->capacity, old ? old->count + 1 : 1,
				     sizeof(*own->ranges))) {
		free(own);
		return false;
	}
	if (old) {
		memcpy(own->granules, old->granules, sizeof(own->granules));
		memcpy(own->ranges, old->ranges, old->count * sizeof(*own->ranges));
		own->count = old->count;
		old->users--;
	}
	own->users = 1;
	*set = own;
	return true;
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
	if (start >= end || covers(*set, start, end - 1))
		return true;
	if (!prepare_to_add(set))
		return false;
	struct code_set *own = *set;
	size_t first = code_set_search(own, end), after = first;

	mark_granules(own, start, end - 1);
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
