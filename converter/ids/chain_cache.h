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
	return &cache->slots[(uint64_t)hash.words[0] * cache->capacity >> 32];
}

/* NULL if it is absent. */
const uint32_t *chain_cache_find(const struct chain_cache *cache, struct chain_hash hash);

/* Add a hash that is absent. False if memory ran out. */
bool chain_cache_add(struct chain_cache *cache, struct chain_hash hash, uint32_t tally);
void chain_cache_free(struct chain_cache *cache);
