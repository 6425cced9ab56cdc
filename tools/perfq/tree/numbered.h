/*
 * A set of items of one type, kept as an array in the order in which they were first added.
 *
 * An item starts with its key, which is whole 32-bit words with no padding; the rest is the
 * caller's to change. Items move when another is added. A zeroed set is empty. Its index takes a
 * quarter of the memory of a struct prec_map, which counts with millions of nodes.
 */
#pragma once

#include "libformat/base/large.h"

#define NUMBERED_MAX (UINT32_C(1) << 30)

struct numbered_set {
	void *items;
	uint32_t count;
	uint32_t slot_count; /* A power of two. At most half are in use. */
	uint32_t *slots;
	size_t capacity;
};

/* A set, with its items as `at`. */
#define NUMBERED_SET(type)                    \
	union {                               \
		struct numbered_set set;      \
		struct {                      \
			__typeof__(type) *at; \
			uint32_t count;       \
		};                            \
	}

/* Add an item that will never be looked up. */
static inline int numbered_append(struct numbered_set *set, const void *item, size_t size)
{
	if (set->count == NUMBERED_MAX ||
	    (set->count == set->capacity &&
	     !prec_large_grow_array(&set->items, &set->capacity, set->count + 1, size)))
		return -1;
	memcpy((char *)set->items + set->count++ * size, item, size);
	return 0;
}

static inline uint32_t numbered_hash(const char *key, size_t size)
{
	uint64_t hash = 0;

	for (size_t at = 0; at < size; at += sizeof(uint32_t))
		hash = (hash + prec_load32(key + at, false)) * UINT64_C(0x9e3779b97f4a7c15);
	return (uint32_t)((hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

int numbered_grow_index(struct numbered_set *set, size_t size, size_t key_size);

/*
 * Set @ret to the number of the item whose first @key_size bytes equal @item's, adding a copy of
 * @item if there is none. Fails only if memory runs out.
 *
 * The index probes linearly. A slot is 0, or holds an item's number plus one in the bits that pick
 * a slot, and the item's hash in those above, so that few items are read in vain.
 */
static inline int numbered_set_add(struct numbered_set *set, const void *item, size_t size,
				   size_t key_size, uint32_t *ret)
{
	if (set->count >= set->slot_count / 2 && numbered_grow_index(set, size, key_size))
		return -1;
	uint32_t hash = numbered_hash(item, key_size), mask = set->slot_count - 1, at = hash;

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

#define numbered_add(typed, item, key_size, ret) \
	numbered_set_add(&(typed)->set, item, sizeof(*(typed)->at), key_size, ret)

/* Forget the items, but keep the memory. */
void numbered_clear(struct numbered_set *set);

/* Give back the memory of the index, once the last item is added. */
void numbered_seal(struct numbered_set *set);

void numbered_free(struct numbered_set *set);
