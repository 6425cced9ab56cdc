#include "converter/machine/space.h"

#include "libformat/base/buf.h"

#include <stdlib.h>

void space_release(struct space *space)
{
	if (space && !--space->references) {
		free(space->items);
		free(space);
	}
}

size_t space_search(const struct space *space, uint64_t address)
{
	size_t low = 0, high = space->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (space->items[middle]->last < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct mapping *space_find(const struct space *space, uint64_t address)
{
	if (!space)
		return NULL;
	size_t index = space_search(space, address);

	if (index == space->count || space->items[index]->address > address)
		return NULL;
	return space->items[index];
}

bool space_replace(struct space *space, size_t from, size_t to, struct mapping *const *mappings,
		   size_t count)
{
	size_t total = space->count - (to - from) + count;

	if (!prec_grow(space->items, space->capacity, total))
		return false;
	if (to < space->count)
		memmove(space->items + from + count, space->items + to,
			(space->count - to) * sizeof(*space->items));
	if (count)
		memcpy(space->items + from, mappings, count * sizeof(*space->items));
	space->count = total;
	return true;
}

bool space_unshare(struct space **space)
{
	struct space *shared = *space;

	if (shared && shared->references == 1)
		return true;
	struct space *copy = calloc(1, sizeof(*copy));

	if (!copy || (shared && !space_replace(copy, 0, 0, shared->items, shared->count))) {
		free(copy);
		return false;
	}
	copy->references = 1;
	copy->generation = space_generation(shared);
	space_release(shared);
	*space = copy;
	return true;
}
