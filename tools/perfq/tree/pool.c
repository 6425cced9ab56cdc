/* A numbered set: an array of items, and an index into it by open addressing. */
#include "tools/perfq/tree/pool.h"

#include <stdlib.h>
#include <string.h>

static uint32_t hash_key(const unsigned char *key, size_t size)
{
	uint64_t hash = size;

	for (size_t at = 0; at < size; at += sizeof(hash)) {
		uint64_t word = 0;

		memcpy(&word, key + at, size - at < sizeof(word) ? size - at : sizeof(word));
		hash = (hash ^ (hash >> 29) ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	}
	return ((hash ^ (hash >> 32)) * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
}

static int grow_index(struct pool *pool)
{
	uint32_t count = pool->slot_count ? 2 * pool->slot_count : 64;
	struct pool_slot *slots = calloc(count, sizeof(*slots));

	if (!slots)
		return -1;
	for (uint32_t i = 0; i < pool->slot_count; i++) {
		uint32_t at = pool->slots[i].hash & (count - 1);

		if (!pool->slots[i].number)
			continue;
		while (slots[at].number)
			at = (at + 1) & (count - 1);
		slots[at] = pool->slots[i];
	}
	free(pool->slots);
	pool->slots = slots;
	pool->slot_count = count;
	return 0;
}

void *pool_at(const struct pool *pool, uint32_t number)
{
	if (!pool->sizes_vary)
		return pool->items.data + number * pool->item_size;
	return pool->items.data + ((const size_t *)pool->starts.data)[number];
}

static bool has_key(const struct pool *pool, uint32_t number, const void *key, size_t size)
{
	const unsigned char *item = pool_at(pool, number);
	size_t left = pool->items.data + pool->items.size - item;

	return size <= left && !memcmp(item, key, size);
}

int pool_add(struct pool *pool, const void *item, size_t key_size, size_t size, uint32_t *ret)
{
	if (pool->count >= pool->slot_count / 2 &&
	    (pool->count >= POOL_MAX_ITEMS || grow_index(pool) < 0))
		return -1;

	uint32_t hash = hash_key(item, key_size);
	uint32_t mask = pool->slot_count - 1;
	uint32_t at = hash & mask;

	for (; pool->slots[at].number; at = (at + 1) & mask) {
		*ret = pool->slots[at].number - 1;
		if (pool->slots[at].hash == hash && has_key(pool, *ret, item, key_size))
			return 0;
	}
	pool->item_size = size;
	if (pool->sizes_vary)
		prec_buf_put(&pool->starts, &pool->items.size, sizeof(size_t));
	prec_buf_put(&pool->items, item, size);
	if (pool->starts.failed || pool->items.failed)
		return -1;
	*ret = pool->count++;
	pool->slots[at] = (struct pool_slot){ .hash = hash, .number = pool->count };
	return 1;
}

void *pool_release(struct pool *pool)
{
	void *items = pool->items.data;

	pool->items.data = NULL;
	pool_free(pool);
	return items;
}

void pool_free(struct pool *pool)
{
	prec_buf_free(&pool->items);
	prec_buf_free(&pool->starts);
	free(pool->slots);
	*pool = (struct pool){ 0 };
}
