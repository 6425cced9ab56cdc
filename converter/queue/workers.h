/*
 * The threads that walk batches, oldest first. They are started as work piles up, and the thread
 * that offers the batches joins in rather than wait. So all goes the same way with none, or if none
 * can be started.
 */
#pragma once

#include "converter/queue/batch.h"

#include <pthread.h>

enum {
	QUEUE_BATCHES = 2 * ROUND_JOBS / BATCH_JOBS,
	/* More cannot be kept busy, and each has caches of its own to fill. */
	MAX_WORKERS = 15,
};

struct worker {
	struct workers *all;
	struct stack_walker *walker;
	pthread_t thread;
};

struct workers {
	struct conversion *conversion; /* Its walker serves the thread that offers. */
	struct worker items[MAX_WORKERS];
	size_t count, max_count;

	pthread_mutex_t lock; /* Guards the rest. */
	pthread_cond_t has_work, has_walked;
	struct record_batch *batches[QUEUE_BATCHES]; /* Number i is at i % QUEUE_BATCHES. */
	uint64_t offered, taken;
	size_t idle_count;
	bool stopping;
};

/* @workers is zeroed. It may start up to @count threads. */
void workers_begin(struct workers *workers, struct conversion *conversion, size_t count);

/* At most QUEUE_BATCHES may have been offered and not yet awaited. */
void workers_offer(struct workers *workers, struct record_batch *batch);

/* Return when a batch needs no walk. */
void workers_await(struct workers *workers, struct record_batch *batch);

/* Each finishes the batch in its hands. */
void workers_end(struct workers *workers);
