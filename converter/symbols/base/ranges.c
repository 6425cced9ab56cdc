/* Ranges sorted by start, each linked to the one before it that is still open there. */
#include "converter/symbols/base/ranges.h"

#include <stdlib.h>

#include "converter/symbols/base/sort.h"

void ranges_add(struct pool *pool, struct ranges *ranges, uint64_t start, uint64_t end,
		size_t value)
{
	if (start < end && pool_grow(pool, ranges->items, ranges->capacity, ranges->count + 1))
		ranges->items[ranges->count++] =
			(struct range){ .start = start, .end = end, .value = (uint32_t)value };
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->end != b->end)
		return a->end > b->end ? -1 : 1;
	return (a->value > b->value) - (a->value < b->value);
}

/* Follow the links from the range at @position (1 + its index) to one that ends above @address. */
static size_t first_reaching(const struct ranges *ranges, size_t position, uint64_t address)
{
	while (position && ranges->items[position - 1].end <= address)
		position = ranges->items[position - 1].outer;
	return position;
}

void ranges_sort(struct ranges *ranges)
{
	sort_by_address(ranges->items, ranges->count, sizeof(*ranges->items), compare_ranges);
	for (size_t i = 0; i < ranges->count; i++)
		ranges->items[i].outer =
			(uint32_t)first_reaching(ranges, i, ranges->items[i].start);
}

void ranges_free(struct ranges *ranges)
{
	free(ranges->items);
	*ranges = (struct ranges){ 0 };
}

static size_t count_up_to(const struct ranges *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
	size_t position = first_reaching(ranges, count_up_to(ranges, address), address);

	return position ? &ranges->items[position - 1] : NULL;
}

const struct range *ranges_outer(const struct ranges *ranges, const struct range *range,
				 uint64_t address)
{
	size_t position = first_reaching(ranges, range->outer, address);

	return position ? &ranges->items[position - 1] : NULL;
}

const struct range *ranges_after(const struct ranges *ranges, uint64_t address)
{
	size_t index = count_up_to(ranges, address);

	return index < ranges->count ? &ranges->items[index] : NULL;
}
