/* From a chain's 96-bit hash to its tally: a cache that never passes 32 MiB. */
#pragma once

#include "converter/stacks/walker.h"

struct chain_slot {
	struct chain_hash hash; /* Zero in a free slot. */
	uint32_t tally;
};

/* A zeroed one is empty. */
struct chain_cache {
	struct chain_slot *slots;
	size_t count, capacity;
};

/* The slot at which the search for @hash begins. The capacity is not 0. */
static inline struct chain_slot *chain_cache_home(const struct chain_cache *cache,
						  struct chain_hash hash)
{
	return &cache->slots[(hash.low >> 32) * cache->capacity >> 32];
}

/* The slot that holds @hash, or the free one where it belongs. Likewise. */
static inline struct chain_slot *chain_cache_probe(const struct chain_cache *cache,
						   struct chain_hash hash)
{
	struct chain_slot *slot = chain_cache_home(cache, hash);

	while (slot->hash.high && (slot->hash.low != hash.low || slot->hash.high != hash.high))
		if (++slot == cache->slots + cache->capacity)
			slot = cache->slots;
	return slot;
}

/* NULL if it is absent. */
static inline const uint32_t *chain_cache_find(const struct chain_cache *cache,
					       struct chain_hash hash)
{
	const struct chain_slot *slot = cache->count ? chain_cache_probe(cache, hash) : NULL;

	return slot && slot->hash.high ? &slot->tally : NULL;
}

/* GCC drops a call that only prefetches. */
__attribute__((always_inline)) static inline void
chain_cache_prefetch(const struct chain_cache *cache, struct chain_hash hash)
{
	if (cache->capacity) {
		__builtin_prefetch(chain_cache_home(cache, hash));
		__builtin_prefetch(chain_cache_home(cache, hash) + 3);
	}
}

/* Add a hash that is absent. False if memory ran out. */
bool chain_cache_add(struct chain_cache *cache, struct chain_hash hash, uint32_t tally);
void chain_cache_free(struct chain_cache *cache);
