/*
 * For the cookbook's questions about memory. fill() touches 16 MiB. Of the heap, remember() loses
 * 100 blocks of 1,000 bytes, at addresses that borrow() has used, and extend() one of 5,000.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define FILLED (16 << 20)

static void *volatile kept;

__attribute__((noinline)) static void fill(void)
{
	char *area = mmap(NULL, FILLED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (area == MAP_FAILED)
		exit(1);
	madvise(area, FILLED, MADV_HUGEPAGE);
	memset(area, 1, FILLED);
}

__attribute__((noinline)) static void borrow(size_t size)
{
	kept = malloc(size);
	free(kept);
}

__attribute__((noinline)) static void remember(void)
{
	kept = malloc(1000);
}

__attribute__((noinline)) static void extend(void)
{
	kept = NULL;
	for (size_t size = 1000; size <= 5000; size += 1000) {
		void *volatile neighbour = malloc(1000);

		kept = realloc(kept, size);
		free(neighbour);
	}
}

int main(void)
{
	fill();
	for (int i = 0; i < 100; i++) {
		borrow(999);
		remember();
		borrow(1 << 20);
	}
	extend();
	return 0;
}
