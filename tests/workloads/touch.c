/* touch PAGES: takes exactly that many page faults in touch(), on consecutive fresh pages. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile long page_bytes;

__attribute__((noinline)) static void touch(volatile char *memory, long pages)
{
	for (long i = 0; i < pages; i++)
		memory[i * page_bytes] = 1;
}

__attribute__((noinline)) static int run(long pages)
{
	size_t size = pages * page_bytes;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return 1;
	madvise(memory, size, MADV_NOHUGEPAGE);
	touch(memory, pages);
	return munmap(memory, size);
}

int main(int argc, char **argv)
{
	page_bytes = sysconf(_SC_PAGESIZE);
	return argc < 2 || run(atol(argv[1]));
}
