#include "converter/symbols/base/sort.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
	DIGIT_BITS = 9,
	DIGITS = 1 << DIGIT_BITS,
	/* With fewer items, counting their digits takes longer than comparing them. */
	WORTH_COUNTING = 256,
};

void sort_unless_sorted(void *items, size_t count, size_t size,
			int (*compare)(const void *, const void *))
{
	const char *bytes = items;

	for (size_t i = 1; i < count; i++)
		if (compare(bytes + (i - 1) * size, bytes + i * size) > 0) {
			qsort(items, count, size, compare);
			return;
		}
}

static uint64_t address_of(const char *item)
{
	return *(const uint64_t *)item;
}

static void sort_by_digit(const char *from, char *to, size_t count, size_t size, unsigned shift)
{
	size_t starts[DIGITS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		starts[(address_of(from + i * size) >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		starts[digit] += starts[digit - 1];
	for (; count--; from += size)
		memcpy(to + size * starts[(address_of(from) >> shift) % DIGITS]++, from, size);
}

/* A radix sort. False if memory ran out. */
static bool order_addresses(char *items, size_t count, size_t size)
{
	uint64_t differing = 0;
	bool is_rising = true;

	for (const char *item = items + size; item < items + count * size; item += size) {
		differing |= address_of(item) ^ address_of(items);
		is_rising &= address_of(item) >= address_of(item - size);
	}
	char *room = is_rising ? NULL : malloc(count * size), *from = items;

	if (!room)
		return is_rising;
	for (unsigned shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
		char *to = from == items ? room : items;

		sort_by_digit(from, to, count, size, shift);
		from = to;
	}
	if (from == room)
		memcpy(items, room, count * size);
	free(room);
	return true;
}

void sort_by_address(void *items, size_t count, size_t size,
		     int (*compare)(const void *, const void *))
{
	char *bytes = items;

	if (count < WORTH_COUNTING || !order_addresses(bytes, count, size)) {
		sort_unless_sorted(items, count, size, compare);
		return;
	}
	for (size_t first = 0, i = 1; i <= count; i++) {
		if (i < count && address_of(bytes + i * size) == address_of(bytes + first * size))
			continue;
		sort_unless_sorted(bytes + first * size, i - first, size, compare);
		first = i;
	}
}
