/*
 * A library for LD_PRELOAD that makes a process's Nth write() to a regular file fail, as if the
 * disk were full for a moment. The programs that it starts are left alone.
 *
 *   FAIL_AT=N       which one, counting from 1; 0 for none
 *   FAIL_HALFWAY=1  that one writes half of its bytes, and the next one fails
 *   FAIL_COUNT=FILE receives the number of writes, when the process exits
 */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long made;
static long fail_at;
static bool halfway;

__attribute__((constructor)) static void begin(void)
{
	const char *at = getenv("FAIL_AT");

	fail_at = at ? strtol(at, NULL, 10) : 0;
	halfway = getenv("FAIL_HALFWAY");
	unsetenv("LD_PRELOAD");
}

__attribute__((destructor)) static void end(void)
{
	const char *path = getenv("FAIL_COUNT");
	int fd = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600) : -1;

	if (fd >= 0)
		dprintf(fd, "%ld\n", (long)made);
}

ssize_t write(int fd, const void *data, size_t size)
{
	struct stat st;

	if (fstat(fd, &st) == 0 && S_ISREG(st.st_mode)) {
		long number = ++made;

		if (fail_at && number == fail_at + halfway) {
			errno = ENOSPC;
			return -1;
		}
		if (number == fail_at)
			size = (size + 1) / 2;
	}
	return syscall(SYS_write, fd, data, size);
}
