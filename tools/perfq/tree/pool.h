/*
 * A set of items, numbered from 0 in the order in which they were first added.
 *
 * An item starts with its key, which must have no padding; the bytes after the key are the
 * caller's to change. Items lie end to end, so those of one size form an array. They move when
 * another is added. A zeroed pool is empty.
 */
#pragma once

#include "libformat/base/buf.h"

#define POOL_MAX_ITEMS (UINT32_C(1) << 30)

struct pool_slot {
	uint32_t hash;
	uint32_t number; /* The item's number plus one; 0 marks a free slot. */
};

struct pool {
	struct prec_buf items;
	bool sizes_vary;	/* Set it before the first item, if they do. */
	struct prec_buf starts; /* If they vary, for each item a size_t: where it is in `items`. */
	size_t item_size;	/* If they do not. */
	uint32_t count;
	struct pool_slot *slots;
	uint32_t slot_count; /* A power of two, and at least twice `count`. */
};

/*
 * Set @ret to the number of the item whose first @key_size bytes equal @item's, adding a copy of
 * @item's @size bytes if there is none. Returns 1 if it added, 0 if not, -1 if memory ran out.
 */
int pool_add(struct pool *pool, const void *item, size_t key_size, size_t size, uint32_t *ret);

void *pool_at(const struct pool *pool, uint32_t number);

/* Hand over the array of items for the caller to free, and empty the pool. */
void *pool_release(struct pool *pool);

void pool_free(struct pool *pool);
