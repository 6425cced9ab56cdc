/* Moves hot() onto anonymous memory at its own address, as for huge pages, and spins in it. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE 4096

static volatile unsigned long sink;

__attribute__((noinline, aligned(PAGE))) static void hot(void)
{
	for (unsigned long i = 0; i < 400000000; i++)
		sink += i;
}

int main(void)
{
	void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (copy == MAP_FAILED)
		return 1;
	memcpy(copy, (void *)hot, PAGE);
	if (mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)hot) == MAP_FAILED ||
	    mprotect((void *)hot, PAGE, PROT_READ | PROT_EXEC) != 0)
		return 1;
	hot();
	return 0;
}
