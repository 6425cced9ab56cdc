#include "converter/ids/known.h"

#include "converter/ids/large.h"

#include <stdlib.h>

enum {
	FIRST_SLOTS = 256,
	MAX_SLOTS = 2 << 20,
};

/* The slot that holds @hash, or the free one where it belongs. */
static struct known_slot *probe(const struct known *known, struct chain_hash hash)
{
	struct known_slot *slot = known_home(known, hash);

	while (slot->hash.words[2] && memcmp(&slot->hash, &hash, sizeof(hash)) != 0)
		if (++slot == known->slots + known->capacity)
			slot = known->slots;
	return slot;
}

const uint32_t *known_find(const struct known *known, struct chain_hash hash)
{
	const struct known_slot *slot = known->count ? probe(known, hash) : NULL;

	return slot && slot->hash.words[2] ? &slot->tally : NULL;
}

/* Slots are in the order of their hashes, so this goes through both arrays from end to end. */
static bool enlarge(struct known *known)
{
	struct known larger = *known;

	larger.capacity = known->capacity ? 2 * known->capacity : FIRST_SLOTS;
	larger.slots = large_calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	for (size_t i = 0; i < known->capacity; i++)
		if (known->slots[i].hash.words[2])
			*probe(&larger, known->slots[i].hash) = known->slots[i];
	free(known->slots);
	*known = larger;
	return true;
}

bool known_add(struct known *known, struct chain_hash hash, uint32_t tally)
{
	if (known->count >= known->capacity / 5 * 4) {
		/* Chains of address spaces that have since changed are dead weight. */
		if (known->capacity == MAX_SLOTS)
			known_free(known);
		if (!enlarge(known))
			return false;
	}
	*probe(known, hash) = (struct known_slot){ hash, tally };
	known->count++;
	return true;
}

void known_free(struct known *known)
{
	free(known->slots);
	*known = (struct known){ 0 };
}
