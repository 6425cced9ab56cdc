/*
 * seeks COUNT [CHILDREN]: seeks to 1, 2, ... COUNT, so each call returns its own argument. With
 * CHILDREN, that many processes do so, one after another.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int seek(long count)
{
	int fd = memfd_create("seeks", 0);

	for (long offset = 1; offset <= count; offset++)
		if (lseek(fd, offset, SEEK_SET) != offset)
			return 1;
	return 0;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? atol(argv[1]) : 10;
	int status = 0;

	if (argc < 3)
		return seek(count);
	for (long left = atol(argv[2]); left && !status; left--) {
		if (!fork())
			_exit(seek(count));
		wait(&status);
	}
	return status != 0;
}
