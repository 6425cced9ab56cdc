/* Sorting for tables of addresses, which are large, and mostly come in order or nearly so. */
#pragma once

#include <stddef.h>

/* As qsort(), which would take its full time, and a copy, for what is in order. */
void sort_unless_sorted(void *items, size_t count, size_t size,
			int (*compare)(const void *, const void *));

/* The same, for items that begin with a uint64_t by which @compare orders them first. */
void sort_by_address(void *items, size_t count, size_t size,
		     int (*compare)(const void *, const void *));
