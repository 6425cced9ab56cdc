/*
 * A set of items of one type, kept as an array in the order in which they were first added.
 *
 * An item starts with its key, which is whole 32-bit words with no padding; the rest is the
 * caller's to change. Items move when another is added. A zeroed set is empty. Its index takes a
 * quarter of the memory of a struct prec_map, which counts with millions of nodes.
 */
#pragma once

#include "libformat/base/buf.h"

#define NUMBERED_MAX (UINT32_C(1) << 30)

struct numbered_set {
	void *items;
	uint32_t count;
	uint32_t slot_count; /* A power of two. At most half are in use. */
	uint32_t *slots;
	size_t capacity;
};

/* A set, with its items as `at`. */
#define NUMBERED_SET(type)                    \
	union {                               \
		struct numbered_set set;      \
		struct {                      \
			__typeof__(type) *at; \
			uint32_t count;       \
		};                            \
	}

/*
 * Set @ret to the number of the item whose first @key_size bytes equal @item's, adding a copy of
 * @item if there is none. Fails only if memory runs out.
 */
int numbered_set_add(struct numbered_set *set, const void *item, size_t size, size_t key_size,
		     uint32_t *ret);

#define numbered_add(typed, item, key_size, ret) \
	numbered_set_add(&(typed)->set, item, sizeof(*(typed)->at), key_size, ret)

/* Add an item that will never be looked up. */
int numbered_append(struct numbered_set *set, const void *item, size_t size);

/* Give back the memory of the index, once the last item is added. */
void numbered_seal(struct numbered_set *set);

void numbered_free(struct numbered_set *set);
