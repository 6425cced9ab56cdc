/* Which items of an array share a key, in their order. Zeroed chains are empty. */
#pragma once

#include "libformat/base/map.h"
#include "libformat/record/binary.h"

#include <stdlib.h>

/* The numbers count the items from 1, so that 0 ends a chain. */
struct key_chains {
	struct prec_map ends; /* From a key to its last number << 32 | its first. */
	uint32_t *next;	      /* By number. */
	size_t capacity;
};

/* False if memory ran out. */
static inline bool key_chains_append(struct key_chains *chains, uint64_t key, size_t number)
{
	uint64_t *ends = prec_map_insert(&chains->ends, key);

	if (!ends || !prec_grow(chains->next, chains->capacity, number + 1))
		return false;
	chains->next[number] = 0;
	if (*ends)
		chains->next[*ends >> 32] = number;
	*ends = (uint64_t)number << 32 | (*ends ? (uint32_t)*ends : number);
	return true;
}

/* The number after @previous, or the first if that is 0. */
static inline size_t key_chains_next(const struct key_chains *chains, uint64_t key, size_t previous)
{
	const uint64_t *ends = prec_map_find(&chains->ends, key);

	if (!ends)
		return 0;
	return previous ? chains->next[previous] : (uint32_t)*ends;
}

static inline void key_chains_free(struct key_chains *chains)
{
	prec_map_free(&chains->ends);
	free(chains->next);
}

/* An id's first bytes, which neither padding nor perf's cut changes. */
static inline uint64_t build_id_key(const struct prec_build_id *id)
{
	uint64_t key = 0;

	memcpy(&key, id->bytes, id->size < sizeof(key) ? id->size : sizeof(key));
	return key;
}
