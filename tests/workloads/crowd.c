/*
 * crowd STEADY CHAINS: STEADY threads that stay, and CHAINS chains of threads, each of which lives
 * for a millisecond and starts the next. It prints a line once they exist. For each number N in
 * its input, every thread and every chain takes N page faults in step(), and it prints a line.
 * The faults are on consecutive pages, so no two have the same address.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_FAULTS (1L << 24)
#define FAULTS_IN_A_LIFE 5

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t more_wanted = PTHREAD_COND_INITIALIZER;
static pthread_attr_t detached;
static atomic_long wanted, started, finished;
static volatile char *memory;
static long page_bytes;

static char step(volatile char *page)
{
	return *page;
}

/* Called through this, step() is neither inlined nor cloned under another name. */
static char (*volatile call_step)(volatile char *) = step;

static void take_fault(void)
{
	call_step(memory + started++ * page_bytes);
	finished++;
}

static void start(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, &detached, run, argument))
		abort();
}

static void *stay(void *unused)
{
	for (long done = 0;;) {
		pthread_mutex_lock(&lock);
		while (done == wanted)
			pthread_cond_wait(&more_wanted, &lock);
		pthread_mutex_unlock(&lock);
		for (; done < wanted; done++)
			take_fault();
	}
	return unused;
}

static void *come_and_go(void *chain)
{
	long *done = chain;

	for (int i = 0; i < FAULTS_IN_A_LIFE && *done < wanted; i++, ++*done)
		take_fault();
	usleep(1000);
	start(come_and_go, chain);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	long steady = atol(argv[1]), chains = atol(argv[2]);
	char line[32];

	page_bytes = sysconf(_SC_PAGESIZE);
	memory = mmap(NULL, MAX_FAULTS * page_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return 1;
	madvise((char *)memory, MAX_FAULTS * page_bytes, MADV_NOHUGEPAGE);
	pthread_attr_init(&detached);
	pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
	for (long i = 0; i < steady; i++)
		start(stay, NULL);
	for (long i = 0; i < chains; i++)
		start(come_and_go, calloc(1, sizeof(long)));
	while (puts("ready") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof(line), stdin)) {
		pthread_mutex_lock(&lock);
		wanted += atol(line);
		pthread_cond_broadcast(&more_wanted);
		pthread_mutex_unlock(&lock);
		while (finished < wanted * (steady + chains))
			usleep(200);
	}
	return 0;
}
