/*
 * Arrays that can grow to many megabytes. They get huge pages, since otherwise a TLB miss costs as
 * much as a read, and a page fault as much as filling the page. New items are zero.
 */
#pragma once

#include "libformat/base/buf.h"

/* As calloc(), free() and prec_grow_array(), with which they cannot be mixed. Only the last's can
 * grow. */
void *prec_large_calloc(size_t count, size_t item_size);
void prec_large_free(void *array);
bool prec_large_grow_array(void *array_ptr, size_t *capacity, size_t count, size_t item_size);

#define prec_large_grow(array, capacity, count) \
	((count) <= (capacity) ||               \
	 prec_large_grow_array(&(array), &(capacity), count, sizeof(*(array))))
