#include "libformat/base/map.h"

#include <stdlib.h>
#include <xxhash.h>

/* The slot that holds @key, or the free one where it belongs. */
static struct prec_map_slot *probe(const struct prec_map *map, uint64_t key)
{
	if (!key)
		return &map->slots[map->capacity];
	for (size_t i = prec_mix(key);; i++) {
		struct prec_map_slot *slot = &map->slots[i & (map->capacity - 1)];

		if (slot->key == key || !slot->key)
			return slot;
	}
}

static bool enlarge(struct prec_map *map)
{
	struct prec_map larger = *map;
	const struct prec_map_slot *slot;

	larger.capacity = map->capacity ? 2 * map->capacity : 16;
	larger.slots = calloc(larger.capacity + 1, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	for (size_t i = 0; (slot = prec_map_next(map, &i));)
		*probe(&larger, slot->key) = *slot;
	free(map->slots);
	*map = larger;
	return true;
}

uint64_t *prec_map_insert(struct prec_map *map, uint64_t key)
{
	if (2 * map->count >= map->capacity && !enlarge(map))
		return prec_map_find(map, key);
	struct prec_map_slot *slot = probe(map, key);

	if (key ? !slot->key : !map->has_zero) {
		*slot = (struct prec_map_slot){ .key = key };
		map->has_zero |= !key;
		map->count++;
	}
	return &slot->value;
}

void prec_map_remove(struct prec_map *map, uint64_t key)
{
	if (!prec_map_find(map, key))
		return;
	map->count--;
	if (!key) {
		map->has_zero = false;
		return;
	}
	size_t mask = map->capacity - 1;
	size_t vacant = probe(map, key) - map->slots;

	/* Move back each later entry whose search would otherwise stop there. */
	for (size_t i = (vacant + 1) & mask; map->slots[i].key; i = (i + 1) & mask) {
		if (((i - prec_mix(map->slots[i].key)) & mask) >= ((i - vacant) & mask)) {
			map->slots[vacant] = map->slots[i];
			vacant = i;
		}
	}
	map->slots[vacant].key = 0;
}

struct prec_map_slot *prec_map_next(const struct prec_map *map, size_t *position)
{
	while (map->count && *position <= map->capacity) {
		struct prec_map_slot *slot = &map->slots[(*position)++];

		if (*position > map->capacity ? map->has_zero : slot->key != 0)
			return slot;
	}
	return NULL;
}

void prec_map_clear(struct prec_map *map)
{
	if (map->count)
		memset(map->slots, 0, map->capacity * sizeof(*map->slots));
	map->count = 0;
	map->has_zero = false;
}

void prec_map_free(struct prec_map *map)
{
	free(map->slots);
	*map = (struct prec_map){ 0 };
}

/* Strings whose hashes collide take the following keys. *key is left at the first unused one. */
static int64_t search(const struct prec_intern *set, const void *data, size_t size, uint64_t *key)
{
	const uint64_t *number;

	for (*key = XXH3_64bits(data, size); (number = prec_map_find(&set->by_hash, *key));
	     ++*key) {
		const struct prec_bytes *item = &set->items[*number];

		if (item->size == size && (!size || memcmp(item->data, data, size) == 0))
			return (int64_t)*number;
	}
	return -1;
}

int64_t prec_intern_find(const struct prec_intern *set, const void *data, size_t size)
{
	uint64_t key;

	return search(set, data, size, &key);
}

int64_t prec_intern_add(struct prec_intern *set, const void *data, size_t size)
{
	uint64_t key;
	int64_t found = search(set, data, size, &key);

	if (found >= 0)
		return found;
	if (!prec_grow(set->items, set->capacity, set->count + 1))
		return -1;
	uint8_t *copy = malloc(size + 1);
	uint64_t *number = copy ? prec_map_insert(&set->by_hash, key) : NULL;

	if (!number) {
		free(copy);
		return -1;
	}
	if (size)
		memcpy(copy, data, size);
	copy[size] = '\0';
	set->items[set->count] = (struct prec_bytes){ copy, size };
	*number = set->count;
	return (int64_t)set->count++;
}

const char *prec_intern_bytes(struct prec_intern *set, const void *data, size_t size)
{
	int64_t number = prec_intern_add(set, data, size);

	return number < 0 ? NULL : (const char *)set->items[number].data;
}

const char *prec_intern_text(struct prec_intern *set, const char *text)
{
	return prec_intern_bytes(set, text, strlen(text));
}

void prec_intern_free(struct prec_intern *set)
{
	for (size_t i = 0; i < set->count; i++)
		free((void *)set->items[i].data);
	free(set->items);
	prec_map_free(&set->by_hash);
	*set = (struct prec_intern){ 0 };
}
