/*
 * The index probes linearly. A slot is 0, or holds an item's number plus one in the bits that pick
 * a slot, and the item's hash in those above, so that few items are read in vain.
 */
#include "tools/perfq/tree/numbered.h"

#include <stdlib.h>

#include "libformat/base/map.h"

static uint32_t hash_key(const char *key, size_t size)
{
	uint64_t hash = 0;

	for (size_t at = 0; at < size; at += sizeof(uint32_t))
		hash = hash * UINT64_C(0x9e3779b97f4a7c15) + prec_load32(key + at, false);
	return prec_mix(hash);
}

static int grow_index(struct numbered_set *set, size_t size, size_t key_size)
{
	uint32_t mask = UINT32_MAX >> __builtin_clz(2 * set->count | 63);
	uint32_t *slots = calloc((size_t)mask + 1, sizeof(*slots));

	if (!slots)
		return -1;
	free(set->slots);
	set->slots = slots;
	set->slot_count = mask + 1;
	for (uint32_t number = 0; number < set->count; number++) {
		uint32_t hash = hash_key((char *)set->items + number * size, key_size), at = hash;

		while (slots[at & mask])
			at++;
		slots[at & mask] = (hash & ~mask) | (number + 1);
	}
	return 0;
}

int numbered_append(struct numbered_set *set, const void *item, size_t size)
{
	if (set->count == NUMBERED_MAX ||
	    !prec_grow_array(&set->items, &set->capacity, set->count + 1, size))
		return -1;
	memcpy((char *)set->items + set->count++ * size, item, size);
	return 0;
}

int numbered_set_add(struct numbered_set *set, const void *item, size_t size, size_t key_size,
		     uint32_t *ret)
{
	if (set->count >= set->slot_count / 2 &&
	    (set->count == NUMBERED_MAX || grow_index(set, size, key_size)))
		return -1;
	uint32_t hash = hash_key(item, key_size), mask = set->slot_count - 1, at = hash;

	for (; set->slots[at & mask]; at++) {
		*ret = (set->slots[at & mask] & mask) - 1;
		if (!((set->slots[at & mask] ^ hash) & ~mask) &&
		    memcmp((char *)set->items + *ret * size, item, key_size) == 0)
			return 0;
	}
	*ret = set->count;
	if (numbered_append(set, item, size))
		return -1;
	set->slots[at & mask] = (hash & ~mask) | set->count;
	return 0;
}

void numbered_seal(struct numbered_set *set)
{
	free(set->slots);
	set->slots = NULL;
}

void numbered_free(struct numbered_set *set)
{
	free(set->items);
	free(set->slots);
	*set = (struct numbered_set){ 0 };
}
