#include "converter/ids/chain_cache.h"

#include "libformat/base/large.h"

#include <sys/param.h>

enum {
	FIRST_SLOTS = 256,
	GROWTH = 4,
	MAX_SLOTS = 2 << 20,
};

/* Slots are in the order of their hashes, so this goes through both arrays from end to end. */
static bool enlarge(struct chain_cache *cache)
{
	struct chain_cache larger = *cache;

	larger.capacity = cache->capacity ? MIN(GROWTH * cache->capacity, MAX_SLOTS) : FIRST_SLOTS;
	larger.slots = prec_large_calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	for (size_t i = 0; i < cache->capacity; i++)
		if (cache->slots[i].hash.high)
			*chain_cache_probe(&larger, cache->slots[i].hash) = cache->slots[i];
	prec_large_free(cache->slots);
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
	*chain_cache_probe(cache, hash) = (struct chain_slot){ hash, tally };
	cache->count++;
	return true;
}

void chain_cache_free(struct chain_cache *cache)
{
	prec_large_free(cache->slots);
	*cache = (struct chain_cache){ 0 };
}
