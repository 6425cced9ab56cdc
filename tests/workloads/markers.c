/* Static probes: with arguments of every width and place, with a semaphore, and in pairs. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the header's switch. */
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>
#include <unistd.h>

#define SEMAPHORE(name) \
	__attribute__((section(".probes"))) volatile unsigned short shop_##name##_semaphore

SEMAPHORE(widths);
SEMAPHORE(guarded);
SEMAPHORE(twice);
SEMAPHORE(order__start);
SEMAPHORE(order__done);

static long stock[3] = { 7, -8, 9 };

/* The third is given up, as after an error. */
static void take_order(int number)
{
	DTRACE_PROBE1(shop, order__start, number);
	usleep(10000);
	if (number != 3)
		DTRACE_PROBE(shop, order__done);
}

int main(int argc, char **argv)
{
	volatile int minus = -argc;

	(void)argv;
	DTRACE_PROBE7(shop, widths, (signed char)minus, (unsigned char)minus, (short)minus, minus,
		      (unsigned)minus, -5L, stock[1]);
	stock[1] += argc;
	if (shop_guarded_semaphore)
		DTRACE_PROBE2(shop, guarded, 0.5 * argc, argc);
	DTRACE_PROBE1(shop, twice, minus);
	DTRACE_PROBE1(shop, twice, (unsigned long)argc << 40);
	for (int number = 1; number <= 5; number++)
		take_order(number);
	printf("%d\n", shop_guarded_semaphore);
	return 0;
}
