/*
 * A server whose requests are quick, but for one in a hundred: that finds the cache locked by a
 * thread that is writing it to disk. Idle workers wait on a condition variable all along.
 * Usage: server [REQUESTS]
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline, used))

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static sem_t flush_wanted, flush_begun;
static volatile long sink, look_ups;
static int is_closing;

KEEP static void parse(void)
{
	for (long i = 0; i < 200000; i++)
		sink += i;
}

KEEP static void look_up(void)
{
	look_ups++;
	pthread_mutex_lock(&cache_lock);
	sink++;
	pthread_mutex_unlock(&cache_lock);
	sink++;
}

KEEP static int handle(int request)
{
	parse();
	look_up();
	return request % 2 ? -1 : request;
}

KEEP static void flush_cache(void)
{
	long earlier = look_ups;

	pthread_mutex_lock(&cache_lock);
	sem_post(&flush_begun);
	/* The request waits for all of the time, however busy the machine is. */
	while (look_ups == earlier)
		nanosleep(&(struct timespec){ .tv_nsec = 200000 }, NULL);
	nanosleep(&(struct timespec){ .tv_nsec = 100000000 }, NULL);
	pthread_mutex_unlock(&cache_lock);
	sink++;
}

static void *flusher(void *unused)
{
	while (!sem_wait(&flush_wanted) && !is_closing)
		flush_cache();
	return unused;
}

static void *idler(void *unused)
{
	pthread_mutex_lock(&queue_lock);
	while (!is_closing)
		pthread_cond_wait(&queue_filled, &queue_lock);
	pthread_mutex_unlock(&queue_lock);
	return unused;
}

int main(int argc, char **argv)
{
	long requests = argc > 1 ? strtol(argv[1], NULL, 10) : 500;
	pthread_t threads[3];

	sem_init(&flush_wanted, 0, 0);
	sem_init(&flush_begun, 0, 0);
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, i ? idler : flusher, NULL);
	for (int i = 1; i <= requests; i++) {
		if (i % 100 == 0) {
			sem_post(&flush_wanted);
			sem_wait(&flush_begun);
		}
		sink += handle(i);
	}
	pthread_mutex_lock(&queue_lock);
	is_closing = 1;
	pthread_cond_broadcast(&queue_filled);
	pthread_mutex_unlock(&queue_lock);
	sem_post(&flush_wanted);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
