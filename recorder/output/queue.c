#include "recorder/output/queue.h"

#include <stdlib.h>

#include "libformat/base/clock.h"

/* Enough that steady work never allocates. */
#define MAX_SPARE_BATCHES 8

static size_t message_bytes(size_t size)
{
	return sizeof(struct queue_message) + (size + 7) / 8 * 8;
}

void queue_init(struct store_queue *queue, size_t limit_bytes)
{
	*queue = (struct store_queue){
		.limit = limit_bytes / BATCH_BYTES,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
}

static void free_list(struct queue_batch *batch)
{
	while (batch) {
		struct queue_batch *next = batch->next;

		free(batch);
		batch = next;
	}
}

void queue_deinit(struct store_queue *queue)
{
	free(queue->filling);
	free_list(queue->first);
	free_list(queue->spare);
}

static void hand_over(struct store_queue *queue)
{
	struct queue_batch *batch = queue->filling;

	if (!batch || !batch->size)
		return;
	queue->filling = NULL;
	batch->next = NULL;
	pthread_mutex_lock(&queue->lock);
	if (queue->first)
		queue->last->next = batch;
	else
		queue->first = batch;
	queue->last = batch;
	queue->count++;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
}

static struct queue_batch *empty_batch(struct store_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	struct queue_batch *batch = queue->spare;

	if (batch) {
		queue->spare = batch->next;
		queue->spare_count--;
	}
	pthread_mutex_unlock(&queue->lock);
	if (!batch)
		batch = malloc(sizeof(*batch));
	if (batch)
		batch->size = 0;
	return batch;
}

uint8_t *queue_reserve(struct store_queue *queue, size_t least, size_t *room)
{
	if (queue->filling && message_bytes(least) > BATCH_BYTES - queue->filling->size)
		hand_over(queue);
	if (!queue->filling)
		queue->filling = empty_batch(queue);
	if (!queue->filling)
		return NULL;
	size_t start = queue->filling->size + sizeof(struct queue_message);

	*room = BATCH_BYTES - start;
	return queue->filling->bytes + start;
}

void queue_commit(struct store_queue *queue, uint32_t kind, uint64_t value, size_t size)
{
	struct queue_message message = { .kind = kind, .size = (uint32_t)size, .value = value };

	memcpy(queue->filling->bytes + queue->filling->size, &message, sizeof(message));
	queue->filling->size += message_bytes(size);
}

int queue_send(struct store_queue *queue, uint32_t kind, uint64_t value, const void *data,
	       size_t size, struct prec_error *err)
{
	size_t room;
	uint8_t *body = queue_reserve(queue, size, &room);

	if (!body)
		return prec_fail_memory(err);
	if (size)
		memcpy(body, data, size);
	queue_commit(queue, kind, value, size);
	return 0;
}

bool queue_offer(struct store_queue *queue)
{
	if (queue_percent_full(queue))
		return false;
	hand_over(queue);
	return true;
}

void queue_close(struct store_queue *queue)
{
	hand_over(queue);
	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
}

bool queue_await(struct store_queue *queue, uint64_t ns)
{
	uint64_t end = clock_ns(CLOCK_REALTIME) + ns;
	struct timespec deadline = { (time_t)(end / SECOND), (long)(end % SECOND) };

	pthread_mutex_lock(&queue->lock);
	while (!queue->first && !queue->closed &&
	       !pthread_cond_timedwait(&queue->changed, &queue->lock, &deadline))
		;
	bool has_come = queue->first || queue->closed;

	pthread_mutex_unlock(&queue->lock);
	return has_come;
}

struct queue_batch *queue_receive(struct store_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (!queue->first && !queue->closed)
		pthread_cond_wait(&queue->changed, &queue->lock);
	struct queue_batch *batch = queue->first;

	if (batch) {
		queue->first = batch->next;
		queue->count--;
	}
	pthread_mutex_unlock(&queue->lock);
	return batch;
}

void queue_recycle(struct store_queue *queue, struct queue_batch *batch)
{
	pthread_mutex_lock(&queue->lock);
	if (queue->spare_count < MAX_SPARE_BATCHES) {
		batch->next = queue->spare;
		queue->spare = batch;
		queue->spare_count++;
		batch = NULL;
	}
	pthread_mutex_unlock(&queue->lock);
	free(batch);
}

const struct queue_message *batch_next(const struct queue_batch *batch, size_t *offset)
{
	if (*offset >= batch->size)
		return NULL;
	const struct queue_message *message =
		(const struct queue_message *)(batch->bytes + *offset);

	*offset += message_bytes(message->size);
	return message;
}

unsigned queue_percent_full(struct store_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	size_t count = queue->count;

	pthread_mutex_unlock(&queue->lock);
	/* Rounded so that 0 means empty, and 100 full. */
	return count ? (unsigned)(1 + count * 99 / queue->limit) : 0;
}
