/* Arrays of many megabytes that are read at random, where a TLB miss costs as much as the read. */
#pragma once

#include "libformat/base/buf.h"

/* As calloc(), with a request for huge pages if the block is large. */
void *large_calloc(size_t count, size_t item_size);

/* As prec_grow_array(), likewise. */
bool large_grow_array(void *array_ptr, size_t *capacity, size_t count, size_t item_size);

#define large_grow(array, capacity, count) \
	((count) <= (capacity) || large_grow_array(&(array), &(capacity), count, sizeof(*(array))))
