/*
 * exact N [THREADS [wait]]: each thread (default: just the main one) calls step() N times. A step
 * stores to `watched` once, and writes to /dev/null: one byte on even steps, and two on odd ones.
 * With `wait`, it prints a line once its threads exist, and each first reads a byte of the input.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_THREADS 16

volatile long watched;
static long steps;
static int null;
static bool waits;

void step(long number);

__attribute__((noinline)) void step(long number)
{
	watched = number;
	if (write(null, "ab", 1 + number % 2) < 0)
		abort();
}

static void *run(void *unused)
{
	char byte;

	if (waits && read(STDIN_FILENO, &byte, 1) < 0)
		abort();
	for (long i = 0; i < steps; i++)
		step(i);
	return unused;
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? atol(argv[2]) : 0;
	pthread_t threads[MAX_THREADS];

	if (argc < 2 || count > MAX_THREADS)
		return 2;
	steps = atol(argv[1]);
	waits = argc > 3;
	null = open("/dev/null", O_WRONLY);
	if (count <= 0)
		run(NULL);
	for (long i = 0; i < count; i++) {
		if (pthread_create(&threads[i], NULL, run, NULL))
			return 1;
	}
	if (waits && write(STDOUT_FILENO, "\n", 1) < 0)
		return 1;
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
