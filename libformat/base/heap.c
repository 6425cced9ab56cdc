#include "libformat/base/heap.h"

#include <stdlib.h>

bool prec_heap_push(struct prec_heap *heap, struct prec_heap_key key, void *value)
{
	if (!prec_grow(heap->items, heap->capacity, heap->count + 1))
		return false;
	size_t at = heap->count++;

	for (; at && prec_key_before(key, heap->items[(at - 1) / 2].key); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = (struct prec_heap_item){ key, value };
	return true;
}

/* The key comes in parts, since a copy of a whole one would wait for the stores of those. */
static void replace_least(struct prec_heap *heap, uint64_t time, uint64_t order, void *value)
{
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		if (child + 1 < heap->count &&
		    prec_key_before(heap->items[child + 1].key, heap->items[child].key))
			child++;
		if (!prec_key_before(heap->items[child].key, (struct prec_heap_key){ time, order }))
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = (struct prec_heap_item){ { time, order }, value };
}

void *prec_heap_pop(struct prec_heap *heap)
{
	void *least = heap->items[0].value;
	const struct prec_heap_item *last = &heap->items[--heap->count];

	replace_least(heap, last->key.time, last->key.order, last->value);
	return least;
}

void prec_heap_postpone(struct prec_heap *heap, struct prec_heap_key key)
{
	replace_least(heap, key.time, key.order, heap->items[0].value);
}

static int compare_items(const void *a, const void *b)
{
	const struct prec_heap_item *left = a, *right = b;

	return prec_key_before(right->key, left->key) - prec_key_before(left->key, right->key);
}

void prec_heap_sort(struct prec_heap *heap)
{
	if (heap->count)
		qsort(heap->items, heap->count, sizeof(*heap->items), compare_items);
}
