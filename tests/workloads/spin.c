/* spin [MILLISECONDS]: burns that much CPU time in hot(), which main() calls. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noinline)) static void hot(long ms)
{
	for (long end = cpu_ms() + ms; cpu_ms() < end;)
		for (unsigned long i = 0; i < 1000000; i++)
			sink += i;
}

int main(int argc, char **argv)
{
	hot(argc > 1 ? atol(argv[1]) : 300);
	return 0;
}
