#include "converter/ids/large.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	LARGE_BYTES = 4 << 20
};

/* Only a hint. It covers every page that the block touches, so that its mapping stays in one. */
static void ask_for_huge_pages(char *block, size_t size)
{
	if (!block || size < LARGE_BYTES)
		return;
	size_t lead = (uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);

	madvise(block - lead, lead + size, MADV_HUGEPAGE);
}

void *large_calloc(size_t count, size_t item_size)
{
	void *block = calloc(count, item_size);

	ask_for_huge_pages(block, count * item_size);
	return block;
}

bool large_grow_array(void *array_ptr, size_t *capacity, size_t count, size_t item_size)
{
	void *array;

	if (!prec_grow_array(array_ptr, capacity, count, item_size))
		return false;
	memcpy(&array, array_ptr, sizeof(array));
	ask_for_huge_pages(array, *capacity * item_size);
	return true;
}
