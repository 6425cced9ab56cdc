/*
 * syscalls COUNT: writes 1, 2, ... COUNT bytes to /dev/null as descriptor 77, fails once to change
 * folder, and sleeps COUNT times for 2 ms in nap().
 */
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) static void nap(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 2000000 }, NULL);
}

int main(int argc, char **argv)
{
	static const char bytes[4096];
	long count = argc > 1 ? atol(argv[1]) : 10;

	if (dup2(open("/dev/null", O_WRONLY), 77) < 0 || count > (long)sizeof(bytes))
		return 1;
	for (long size = 1; size <= count; size++)
		if (write(77, bytes, size) != size)
			return 1;
	if (chdir("/no/such/folder") == 0)
		return 1;
	for (long i = 0; i < count; i++)
		nap();
	return 0;
}
