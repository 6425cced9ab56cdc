#include "tools/perfq/tree/numbered.h"

int numbered_grow_index(struct numbered_set *set, size_t size, size_t key_size)
{
	if (set->count == NUMBERED_MAX)
		return -1;
	uint32_t mask = UINT32_MAX >> __builtin_clz(2 * set->count | 63);

	numbered_seal(set);
	set->slots = prec_large_calloc((size_t)mask + 1, sizeof(*set->slots));
	if (!set->slots)
		return -1;
	set->slot_count = mask + 1;
	for (uint32_t number = 0; number < set->count; number++) {
		uint32_t hash = numbered_hash((char *)set->items + number * size, key_size),
			 at = hash;

		while (set->slots[at & mask])
			at++;
		set->slots[at & mask] = (hash & ~mask) | (number + 1);
	}
	return 0;
}

void numbered_clear(struct numbered_set *set)
{
	if (set->slots)
		memset(set->slots, 0, set->slot_count * sizeof(*set->slots));
	set->count = 0;
}

void numbered_seal(struct numbered_set *set)
{
	prec_large_free(set->slots);
	set->slots = NULL;
	set->slot_count = 0;
}

void numbered_free(struct numbered_set *set)
{
	prec_large_free(set->items);
	prec_large_free(set->slots);
	*set = (struct numbered_set){ 0 };
}
