/* A binary heap of pointers, least (time, order) first. A zeroed one is empty. */
#pragma once

#include "libformat/base/buf.h"

struct prec_heap_key {
	uint64_t time, order;
};

struct prec_heap_item {
	struct prec_heap_key key;
	void *value;
};

struct prec_heap {
	struct prec_heap_item *items; /* The least is the first. The caller frees the array. */
	size_t count, capacity;
};

static inline bool prec_key_before(struct prec_heap_key a, struct prec_heap_key b)
{
	return a.time < b.time || (a.time == b.time && a.order < b.order);
}

/* False if memory ran out. */
bool prec_heap_push(struct prec_heap *heap, struct prec_heap_key key, void *value);

/* Remove the least item, and return its value. */
void *prec_heap_pop(struct prec_heap *heap);

/* Give the least item a later key. */
void prec_heap_postpone(struct prec_heap *heap, struct prec_heap_key key);

/* Put the items in order, which leaves them a heap. */
void prec_heap_sort(struct prec_heap *heap);
