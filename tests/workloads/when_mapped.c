/*
 * A library for LD_PRELOAD. Once the file MAPPED is mapped, it copies the file FROM over TO; or,
 * with ENOMEM left in errno, it writes to the address CRASH_AT.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void *mmap64(void *address, size_t size, int protection, int flags, int fd, int64_t offset);

void *mmap(void *address, size_t size, int protection, int flags, int fd, int64_t offset)
	__attribute__((alias("mmap64")));

/* The size comes last, so that no other thread meets a short file unless FROM is one. */
static void copy(const char *source, const char *target)
{
	int from = open(source, O_RDONLY), to = open(target, O_WRONLY);
	ssize_t size = sendfile(to, from, NULL, INT32_MAX);

	if (size < 0 || ftruncate(to, size) || close(from) || close(to))
		abort();
}

static void interfere(void)
{
	const char *from = getenv("FROM"), *to = getenv("TO"), *crash_at = getenv("CRASH_AT");

	if (from && to)
		copy(from, to);
	if (crash_at) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		volatile char *address = (char *)strtoul(crash_at, NULL, 0);

		*(volatile int *)&errno = ENOMEM;
		*address = 0;
	}
}

void *mmap64(void *address, size_t size, int protection, int flags, int fd, int64_t offset)
{
	long start = syscall(SYS_mmap, address, size, protection, flags, fd, offset);
	const char *path = getenv("MAPPED");
	struct stat mapped, named;

	if (path && fstat(fd, &mapped) == 0 && stat(path, &named) == 0 &&
	    mapped.st_dev == named.st_dev && mapped.st_ino == named.st_ino)
		interfere();
	return (void *)start; /* NOLINT(performance-no-int-to-ptr) */
}
