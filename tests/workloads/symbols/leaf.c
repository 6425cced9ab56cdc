/* leaf [CALLS]: main -> outer -> framed -> leaf, which spins, and needs no frame to do so. */
#include <stdlib.h>

static volatile long sink;

__attribute__((noinline)) static void leaf(void)
{
	for (long i = 0; i < 3000000; i++)
		sink += i;
}

__attribute__((noinline)) static void framed(void)
{
	leaf();
	sink++;
}

__attribute__((noinline)) static void outer(void)
{
	framed();
	sink++;
}

int main(int argc, char **argv)
{
	for (long calls = argc > 1 ? atol(argv[1]) : 50; calls > 0; calls--)
		outer();
	return 0;
}
