#include "libformat/reader/loader.h"

#include "libformat/base/thread.h"

#include <pthread.h>
#include <stdlib.h>

enum {
	/* Decoding outruns any consumer with this many, and each holds a decoded block. */
	MAX_THREADS = 8,
	/* Beyond one for each thread, chunks are loaded ahead while they take no more than this. */
	AHEAD_BYTES = 8 << 20,
	SLOTS = 16,
	/* Batches come back in bursts. Only the latest is kept if it is larger than this. */
	MAX_SPARES = 8,
	SPARE_BYTES = 2 << 20,
};

struct slot {
	bool ready;
	struct prec_batch *batch; /* NULL after a failure. */
	struct prec_error err;
};

struct prec_loader {
	const struct prec_recording *recording;
	struct prec_heap order; /* Sorted. Job i loads the chunk of item i. */
	size_t taken;

	pthread_t threads[MAX_THREADS];
	size_t thread_count;
	pthread_mutex_t lock; /* Guards the rest, and changes to `taken`. */
	pthread_cond_t changed, has_loaded;
	size_t started, ahead_bytes;
	bool stopping;
	struct prec_batch *spares[MAX_SPARES];
	size_t spare_count;
	struct prec_mapped_spent spent;
	struct slot slots[SLOTS]; /* Job i uses slot i % SLOTS. */
};

/* A mapped batch takes little memory. */
static size_t size_of(const struct prec_loader *loader, size_t job)
{
	const struct prec_recording *recording = loader->recording;

	return recording->mapped.file.size
		       ? AHEAD_BYTES / SLOTS
		       : recording->chunks[loader->order.items[job].key.order >> 32].decoded_size;
}

/* Whether less than a @part of what may be loaded ahead has been begun. */
static bool has_room(const struct prec_loader *loader, size_t part)
{
	size_t ahead = loader->started - loader->taken;

	return ahead < loader->thread_count ||
	       (ahead < SLOTS / part && loader->ahead_bytes < AHEAD_BYTES / part);
}

/* Call with the lock held; it is dropped meanwhile. */
static void load_next(struct prec_loader *loader)
{
	size_t job = loader->started++;
	struct slot *slot = &loader->slots[job % SLOTS];
	size_t number = loader->order.items[job].key.order >> 32;
	struct prec_batch *batch =
		loader->spare_count ? loader->spares[loader->spare_count - 1] : NULL;

	/* A small chunk may stay for long, and must not tie a large buffer up. */
	if (batch && batch->buffer.capacity / 4 <= loader->recording->chunks[number].decoded_size)
		loader->spare_count--;
	else
		batch = calloc(1, sizeof(*batch));
	struct prec_mapped_spent spent = prec_mapped_collect(&loader->spent);

	loader->ahead_bytes += size_of(loader, job);
	pthread_mutex_unlock(&loader->lock);
	prec_mapped_release(spent);
	if (batch ? prec_batch_load(batch, loader->recording, number, &slot->err)
		  : prec_fail_memory(&slot->err)) {
		prec_batch_destroy(batch);
		batch = NULL;
	}
	pthread_mutex_lock(&loader->lock);
	slot->batch = batch;
	slot->ready = true;
	pthread_cond_signal(&loader->has_loaded);
}

static void *work(void *argument)
{
	struct prec_loader *loader = argument;

	prec_thread_begin("load");
	pthread_mutex_lock(&loader->lock);
	while (!loader->stopping && loader->started < loader->order.count) {
		if (has_room(loader, 1))
			load_next(loader);
		else
			pthread_cond_wait(&loader->changed, &loader->lock);
	}
	pthread_mutex_unlock(&loader->lock);
	return NULL;
}

int prec_loader_create(const struct prec_recording *recording, size_t threads,
		       struct prec_loader **ret, struct prec_error *err)
{
	struct prec_loader *loader = calloc(1, sizeof(*loader));

	if (!loader)
		return prec_fail_memory(err);
	loader->recording = recording;
	pthread_mutex_init(&loader->lock, NULL);
	pthread_cond_init(&loader->changed, NULL);
	pthread_cond_init(&loader->has_loaded, NULL);
	for (size_t i = 0; i < recording->chunk_count; i++) {
		struct prec_heap_key key = { recording->chunks[i].min_time, (uint64_t)i << 32 };

		if (!prec_heap_push(&loader->order, key, NULL)) {
			prec_loader_destroy(loader);
			return prec_fail_memory(err);
		}
	}
	prec_heap_sort(&loader->order);
	threads = threads < MAX_THREADS ? threads : MAX_THREADS;
	pthread_mutex_lock(&loader->lock);
	while (loader->thread_count < threads &&
	       pthread_create(&loader->threads[loader->thread_count], NULL, work, loader) == 0)
		loader->thread_count++;
	pthread_mutex_unlock(&loader->lock);
	*ret = loader;
	return 0;
}

void prec_loader_destroy(struct prec_loader *loader)
{
	if (!loader)
		return;
	pthread_mutex_lock(&loader->lock);
	loader->stopping = true;
	pthread_cond_broadcast(&loader->changed);
	pthread_mutex_unlock(&loader->lock);
	for (size_t i = 0; i < loader->thread_count; i++)
		pthread_join(loader->threads[i], NULL);
	for (size_t i = 0; i < SLOTS; i++)
		if (loader->slots[i].ready)
			prec_batch_destroy(loader->slots[i].batch);
	while (loader->spare_count)
		prec_batch_destroy(loader->spares[--loader->spare_count]);
	pthread_cond_destroy(&loader->changed);
	pthread_cond_destroy(&loader->has_loaded);
	pthread_mutex_destroy(&loader->lock);
	free(loader->order.items);
	free(loader);
}

const struct prec_heap_key *prec_loader_bound(const struct prec_loader *loader)
{
	return loader->taken < loader->order.count ? &loader->order.items[loader->taken].key : NULL;
}

int prec_loader_take(struct prec_loader *loader, struct prec_batch **ret, struct prec_error *err)
{
	struct slot *slot = &loader->slots[loader->taken % SLOTS];

	pthread_mutex_lock(&loader->lock);
	while (!slot->ready) {
		if (loader->started < loader->order.count && has_room(loader, 1))
			load_next(loader);
		else
			pthread_cond_wait(&loader->has_loaded, &loader->lock);
	}
	struct prec_batch *batch = slot->batch;

	if (batch)
		*ret = batch;
	else
		*err = slot->err;
	slot->ready = false;
	loader->ahead_bytes -= size_of(loader, loader->taken++);
	/* Waking a thread is a system call, so it is done once for several chunks. */
	if (has_room(loader, 2))
		pthread_cond_broadcast(&loader->changed);
	pthread_mutex_unlock(&loader->lock);
	return batch ? 0 : -1;
}

void prec_loader_give_back(struct prec_loader *loader, struct prec_batch *batch)
{
	pthread_mutex_lock(&loader->lock);
	size_t count = loader->spare_count;
	struct prec_batch *old = NULL;

	if (batch->is_mapped)
		prec_mapped_spend(&loader->spent, batch->records);
	if (count == MAX_SPARES ||
	    (count && loader->spares[count - 1]->buffer.capacity > SPARE_BYTES))
		old = loader->spares[--loader->spare_count];
	loader->spares[loader->spare_count++] = batch;
	pthread_mutex_unlock(&loader->lock);
	prec_batch_destroy(old);
}
