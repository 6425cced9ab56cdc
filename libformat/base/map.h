/*
 * Two hash tables: a map from 64-bit keys to 64-bit values (a number, or a pointer as
 * uintptr_t), and a set of byte strings that numbers them in order of arrival. A zeroed one is
 * empty. Both probe linearly and are at most half full.
 */
#pragma once

#include "libformat/base/buf.h"

struct prec_map_slot {
	uint64_t key, value;
};

struct prec_map {
	/* Key 0 marks a free slot, so the entry with that key has a slot of its own: the last. */
	struct prec_map_slot *slots;
	size_t capacity, count;
	bool has_zero;
};

/* Spread a key's bits over the whole word. Also good for combining: prec_mix(prec_mix(a) ^ b). */
static inline uint64_t prec_mix(uint64_t key)
{
	key = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
	key = (key ^ key >> 29) * 0xbf58476d1ce4e5b9;
	return key ^ key >> 32;
}

/* Where @key's value is, until the map next changes; NULL if it is absent. */
static inline uint64_t *prec_map_find(const struct prec_map *map, uint64_t key)
{
	if (!map->count)
		return NULL;
	if (!key)
		return map->has_zero ? &map->slots[map->capacity].value : NULL;
	for (size_t i = prec_mix(key);; i++) {
		struct prec_map_slot *slot = &map->slots[i & (map->capacity - 1)];

		if (slot->key == key)
			return &slot->value;
		if (!slot->key)
			return NULL;
	}
}

/* The same, but an absent key is added with the value 0. NULL if memory ran out. */
uint64_t *prec_map_insert(struct prec_map *map, uint64_t key);
void prec_map_remove(struct prec_map *map, uint64_t key);

/* Visit every entry, in no set order: start with *position at 0, and stop at NULL. */
struct prec_map_slot *prec_map_next(const struct prec_map *map, size_t *position);

/* Forget the entries, but keep the memory. */
void prec_map_clear(struct prec_map *map);
void prec_map_free(struct prec_map *map);

/* A pointer that was stored as a value. */
static inline void *prec_map_pointer(const uint64_t *value)
{
	return value ? (void *)(uintptr_t)*value : NULL; /* NOLINT(performance-no-int-to-ptr) */
}

/* The pointer that is stored for @key, or NULL. */
static inline void *prec_map_get(const struct prec_map *map, uint64_t key)
{
	return prec_map_pointer(prec_map_find(map, key));
}

struct prec_intern {
	struct prec_map by_hash;
	struct prec_bytes *items; /* Copies that never move, each with a NUL after it. */
	size_t count, capacity;
};

/* The number of this string, or -1 if it is absent. */
int64_t prec_intern_find(const struct prec_intern *set, const void *data, size_t size);

/* The same, but an absent string is added, as number count - 1. -1 if memory ran out. */
int64_t prec_intern_add(struct prec_intern *set, const void *data, size_t size);

/* The set's own copy of a string, added if need be; NULL if memory ran out. */
const char *prec_intern_text(struct prec_intern *set, const char *text);
const char *prec_intern_bytes(struct prec_intern *set, const void *data, size_t size);
void prec_intern_free(struct prec_intern *set);
