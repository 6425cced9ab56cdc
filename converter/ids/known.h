/* From a chain's 96-bit hash to its tally: a cache that never passes 32 MiB. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct chain_hash {
	uint32_t words[3]; /* The last is never 0, which marks a free slot. */
};

struct known_slot {
	struct chain_hash hash;
	uint32_t tally;
};

/* A zeroed one is empty. */
struct known {
	struct known_slot *slots;
	size_t count, capacity;
};

/* The slot at which the search for @hash begins. The capacity is not 0. */
static inline struct known_slot *known_home(const struct known *known, struct chain_hash hash)
{
	return &known->slots[(uint64_t)hash.words[0] * known->capacity >> 32];
}

/* NULL if it is absent. */
const uint32_t *known_find(const struct known *known, struct chain_hash hash);

/* Add a hash that is absent. False if memory ran out. */
bool known_add(struct known *known, struct chain_hash hash, uint32_t tally);
void known_free(struct known *known);
