/* folded NAME: spins in one of two functions that have the same code, or calls it by a pointer. */
#include <string.h>
#include <time.h>

#ifndef LINKAGE
#define LINKAGE
#endif

LINKAGE void apples(void);
LINKAGE void pears(void);

#ifndef ONLY_MAIN
static volatile unsigned long sink;

__attribute__((noinline)) LINKAGE void apples(void)
{
	for (int i = 0; i < 2000000; i++)
		sink += i;
}

__attribute__((noinline)) LINKAGE void pears(void)
{
	for (int i = 0; i < 2000000; i++)
		sink += i;
}

void one_name(void);
void other_name(void) __attribute__((alias("one_name")));

void one_name(void)
{
	sink = 7;
}
#endif

int main(int argc, char **argv)
{
	void (*volatile pointer)(void) = pears;

	while (argc > 1 && clock() < CLOCKS_PER_SEC / 10)
		if (!strcmp(argv[1], "apples"))
			apples();
		else if (!strcmp(argv[1], "pears"))
			pears();
		else
			pointer();
	return 0;
}
