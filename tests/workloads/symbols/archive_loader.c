/* archive_loader FILE OFFSET...: maps the libraries at those offsets, and spins in their entries.
 */
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static void run(int fd, long start)
{
	long page = getpagesize();
	char *base = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const ElfW(Ehdr) *elf = mmap(NULL, page, PROT_READ, MAP_PRIVATE, fd, start);
	const ElfW(Phdr) *at = (const void *)((const char *)elf + elf->e_phoff);

	for (int i = 0; i < elf->e_phnum; i++, at++)
		if (at->p_type == PT_LOAD && at->p_flags & PF_X &&
		    mmap(base + (at->p_vaddr & -page), at->p_filesz + at->p_vaddr % page,
			 PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd,
			 start + (long)(at->p_offset & -page)) == MAP_FAILED)
			exit(1);
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		((void (*)(void))(base + elf->e_entry))();
}

int main(int argc, char **argv)
{
	int fd = open(argv[1], O_RDONLY);

	for (int i = 2; i < argc; i++)
		run(fd, atol(argv[i]));
	return 0;
}
