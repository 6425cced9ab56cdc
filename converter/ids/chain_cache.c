#include "converter/ids/chain_cache.h"

#include "converter/ids/large.h"

#include <stdlib.h>

enum {
	FIRST_SLOTS = 256,
	MAX_SLOTS = 2 << 20,
};

/* The slot that holds @hash, or the free one where it belongs. */
static struct chain_slot *probe(const struct chain_cache *cache, struct chain_hash hash)
{
	struct chain_slot *slot = chain_cache_home(cache, hash);

	while (slot->hash.words[2] && memcmp(&slot->hash, &hash, sizeof(hash)) != 0)
		if (++slot == cache->slots + cache->capacity)
			slot = cache->slots;
	return slot;
}

const uint32_t *chain_cache_find(const struct chain_cache *cache, struct chain_hash hash)
{
	const struct chain_slot *slot = cache->count ? probe(cache, hash) : NULL;

	return slot && slot->hash.words[2] ? &slot->tally : NULL;
}

/* Slots are in the order of their hashes, so this goes through both arrays from end to end. */
static bool enlarge(struct chain_cache *cache)
{
	struct chain_cache larger = *cache;

	larger.capacity = cache->capacity ? 2 * cache->capacity : FIRST_SLOTS;
	larger.slots = large_calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	for (size_t i = 0; i < cache->capacity; i++)
		if (cache->slots[i].hash.words[2])
			*probe(&larger, cache->slots[i].hash) = cache->slots[i];
	free(cache->slots);
	*cache = larger;
	return true;
}

bool chain_cache_add(struct chain_cache *cache, struct chain_hash hash, uint32_t tally)
{
	if (cache->count >= cache->capacity / 5 * 4) {
		/* Chains of address spaces that have since changed are dead weight. */
		if (cache->capacity == MAX_SLOTS)
			chain_cache_free(cache);
		if (!enlarge(cache))
			return false;
	}
	*probe(cache, hash) = (struct chain_slot){ hash, tally };
	cache->count++;
	return true;
}

void chain_cache_free(struct chain_cache *cache)
{
	free(cache->slots);
	*cache = (struct chain_cache){ 0 };
}
