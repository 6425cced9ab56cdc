/* A library for LD_PRELOAD that empties the file named by CUT as soon as it has been mapped. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void *mmap64(void *address, size_t size, int protection, int flags, int fd, int64_t offset);

void *mmap(void *address, size_t size, int protection, int flags, int fd, int64_t offset)
	__attribute__((alias("mmap64")));

void *mmap64(void *address, size_t size, int protection, int flags, int fd, int64_t offset)
{
	void *start = (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
	const char *path = getenv("CUT");
	struct stat mapped, named;

	if (path && fstat(fd, &mapped) == 0 && stat(path, &named) == 0 &&
	    mapped.st_dev == named.st_dev && mapped.st_ino == named.st_ino && truncate(path, 0))
		abort();
	return start;
}
