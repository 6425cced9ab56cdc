/* stacks KIND [EIGHTHS]: burns CPU time under a stack of that kind; main() has the list. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static volatile unsigned long sink;
static clock_t budget = CLOCKS_PER_SEC / 8;
static _Alignas(16) char other_stack[1 << 16];

static int has_time_left(void)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): the thread raises the signal itself. */
	return clock() < budget;
}

NOINLINE static void hot(void)
{
	while (has_time_left())
		for (unsigned long i = 0; i < 1000000; i++)
			sink += i;
}

NOINLINE static void read_clock(void)
{
	struct timespec now;

	while (has_time_left())
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

NOINLINE static void handler(int number)
{
	hot();
	sink += number;
}

NOINLINE static void interrupted(void)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
}

/* The signal comes in the middle of this function, and not of the C library. */
NOINLINE static void timed(int flags)
{
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	ualarm(1000, 0);
	while (!sink)
		;
	alarm(0);
}

NOINLINE static void fiber(void)
{
	hot();
	sink++;
}

NOINLINE static void run_fiber(void)
{
	ucontext_t own, other;

	getcontext(&other);
	other.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	other.uc_link = &own;
	makecontext(&other, fiber, 0);
	swapcontext(&own, &other);
}

NOINLINE static void *worker(void *argument)
{
	hot();
	return argument;
}

NOINLINE static void *sparse_worker(void *argument)
{
	volatile char mostly_unused[20000];

	mostly_unused[0] = 1;
	hot();
	sink += mostly_unused[0];
	return argument;
}

NOINLINE static void realigned(size_t size)
{
	_Alignas(64) volatile char aligned[64];
	volatile char *variable = alloca(size);

	aligned[0] = variable[0] = 1;
	hot();
	sink += aligned[0] + variable[0];
}

NOINLINE static void big(void)
{
	volatile char frame[16384];

	for (size_t i = 0; i < sizeof(frame); i++)
		frame[i] = 1;
	hot();
	sink += frame[0];
}

NOINLINE static void deep(int levels)
{
	if (levels > 1)
		deep(levels - 1);
	else
		hot();
	sink++;
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";
	pthread_t thread;

	if (argc > 2)
		budget *= atoi(argv[2]);
	if (!strcmp(kind, "clock"))
		read_clock();
	else if (!strcmp(kind, "signal"))
		interrupted();
	else if (!strcmp(kind, "timer") || !strcmp(kind, "altstack"))
		timed(*kind == 'a' ? SA_ONSTACK : 0);
	else if (!strcmp(kind, "fiber"))
		run_fiber();
	else if (!strcmp(kind, "realigned"))
		realigned(strlen(kind));
	else if (!strcmp(kind, "big"))
		big();
	else if (!strcmp(kind, "deep"))
		deep(300);
	else if ((!strcmp(kind, "thread") && !pthread_create(&thread, NULL, worker, NULL)) ||
		 (!strcmp(kind, "sparse") && !pthread_create(&thread, NULL, sparse_worker, NULL)))
		pthread_join(thread, NULL);
	else
		return 2;
	return 0;
}
