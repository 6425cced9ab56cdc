/* split [MILLISECONDS]: shares that much CPU time 60/30/10 between three functions. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static long cpu_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* The shares are of time, not of work, so they hold whatever else the machine is doing. */
__attribute__((always_inline)) static inline void burn(long us, unsigned long step)
{
	for (long end = cpu_us() + us; cpu_us() < end;)
		for (unsigned long i = 0; i < 100000; i++)
			sink += step;
}

__attribute__((noinline)) static void sixty(long ms)
{
	burn(ms * 600, 6);
}

__attribute__((noinline)) static void thirty(long ms)
{
	burn(ms * 300, 3);
}

__attribute__((noinline)) static void ten(long ms)
{
	burn(ms * 100, 1);
}

int main(int argc, char **argv)
{
	long ms = argc > 1 ? atol(argv[1]) : 1000;

	sixty(ms);
	thirty(ms);
	ten(ms);
	return 0;
}
