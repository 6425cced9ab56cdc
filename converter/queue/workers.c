#include "converter/queue/workers.h"

#include "libformat/base/thread.h"

#include <stdlib.h>

enum {
	/* Waking a thread is a system call, so it is done once for several batches. */
	WAKING_BACKLOG = 4,
	/* Stacks count against limits on memory, touched or not. */
	STACK_BYTES = 1 << 20,
};

void workers_begin(struct workers *workers, struct conversion *conversion, size_t count)
{
	workers->conversion = conversion;
	workers->max_count = count < MAX_WORKERS ? count : MAX_WORKERS;
	workers->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	workers->has_work = workers->has_walked = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
}

/* Call with the lock held; it is dropped meanwhile. */
static void walk_next(struct workers *workers, struct stack_walker *walker)
{
	struct record_batch *batch = workers->batches[workers->taken++ % QUEUE_BATCHES];

	pthread_mutex_unlock(&workers->lock);
	stacks_walk(workers->conversion, walker, batch->jobs, batch->count, &batch->kept);
	pthread_mutex_lock(&workers->lock);
	batch->needs_walk = false;
	pthread_cond_signal(&workers->has_walked);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct workers *workers = worker->all;

	prec_thread_begin("walk");
	pthread_mutex_lock(&workers->lock);
	while (!workers->stopping) {
		if (workers->taken < workers->offered) {
			walk_next(workers, worker->walker);
			continue;
		}
		workers->idle_count++;
		pthread_cond_wait(&workers->has_work, &workers->lock);
		workers->idle_count--;
	}
	pthread_mutex_unlock(&workers->lock);
	return NULL;
}

static bool start_thread(struct worker *worker)
{
	pthread_attr_t attr;

	if (pthread_attr_init(&attr))
		return false;
	pthread_attr_setstacksize(&attr, STACK_BYTES);
	bool is_running = !pthread_create(&worker->thread, &attr, work, worker);

	pthread_attr_destroy(&attr);
	return is_running;
}

static void add_worker(struct workers *workers)
{
	struct worker *worker = &workers->items[workers->count];

	worker->all = workers;
	worker->walker = calloc(1, sizeof(*worker->walker));
	if (worker->walker)
		conversion_set_up_walker(workers->conversion, worker->walker);
	if (worker->walker && start_thread(worker)) {
		workers->count++;
	} else {
		free(worker->walker);
		workers->max_count = workers->count;
	}
}

void workers_offer(struct workers *workers, struct record_batch *batch)
{
	pthread_mutex_lock(&workers->lock);
	workers->batches[workers->offered++ % QUEUE_BATCHES] = batch;
	bool needs_help = workers->offered - workers->taken >= WAKING_BACKLOG;
	bool has_idle = workers->idle_count;

	pthread_mutex_unlock(&workers->lock);
	if (needs_help && has_idle)
		pthread_cond_signal(&workers->has_work);
	else if (needs_help && workers->count < workers->max_count)
		add_worker(workers);
}

void workers_await(struct workers *workers, struct record_batch *batch)
{
	pthread_mutex_lock(&workers->lock);
	while (batch->needs_walk) {
		if (workers->taken < workers->offered)
			walk_next(workers, &workers->conversion->walker);
		else
			pthread_cond_wait(&workers->has_walked, &workers->lock);
	}
	pthread_mutex_unlock(&workers->lock);
}

void workers_end(struct workers *workers)
{
	pthread_mutex_lock(&workers->lock);
	workers->stopping = true;
	pthread_cond_broadcast(&workers->has_work);
	pthread_mutex_unlock(&workers->lock);
	for (size_t i = 0; i < workers->count; i++) {
		pthread_join(workers->items[i].thread, NULL);
		walker_free(workers->items[i].walker);
		free(workers->items[i].walker);
	}
}
