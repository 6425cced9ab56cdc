#include "libformat/base/large.h"

#include <sys/mman.h>
#include <sys/param.h>

#define POPULATE_WRITE 23 /* MADV_POPULATE_WRITE, which older headers and kernels lack. */

enum {
	/* The mapping's size is kept there, and the items still begin a cache line. */
	HEAD_BYTES = 64,
	SMALL_STEP = 64 << 10,
	HUGE_PAGE_BYTES = 2 << 20,
	WORTH_A_HUGE_PAGE = 1 << 20,
};

static size_t *head_of(void *array)
{
	return (void *)((char *)array - HEAD_BYTES);
}

/* The kernel aligns a mapping of whole huge pages. */
static void *resize(void *array, size_t count, size_t item_size, bool may_grow)
{
	if (count > PTRDIFF_MAX / 2 / item_size)
		return NULL;
	size_t used = HEAD_BYTES + count * item_size;
	size_t step = used < WORTH_A_HUGE_PAGE ? SMALL_STEP : HUGE_PAGE_BYTES;
	size_t size = (used + step - 1) / step * step;
	size_t *head = array ? mremap(head_of(array), *head_of(array), size, MREMAP_MAYMOVE)
			     : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				    -1, 0);

	if (head == MAP_FAILED)
		return NULL;
	if (step == HUGE_PAGE_BYTES)
		madvise(head, may_grow ? size : (used + WORTH_A_HUGE_PAGE) / step * step,
			MADV_HUGEPAGE);
	/* A small page that is read first faults twice, and the second time stops every CPU. */
	madvise(head, MIN(size, HUGE_PAGE_BYTES), POPULATE_WRITE);
	*head = size;
	return (char *)head + HEAD_BYTES;
}

void *prec_large_calloc(size_t count, size_t item_size)
{
	return resize(NULL, count, item_size, false);
}

void prec_large_free(void *array)
{
	if (array)
		munmap(head_of(array), *head_of(array));
}

bool prec_large_grow_array(void *array_ptr, size_t *capacity, size_t count, size_t item_size)
{
	void *array;

	memcpy(&array, array_ptr, sizeof(array));
	array = resize(array, count + count / 2, item_size, true);
	if (!array)
		return false;
	memcpy(array_ptr, &array, sizeof(array));
	*capacity = (*head_of(array) - HEAD_BYTES) / item_size;
	return true;
}
