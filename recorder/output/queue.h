/*
 * Carries messages, in order, from the thread that drains the rings to the one that stores them.
 *
 * Messages are packed into batches, and only whole batches change hands. The sender never waits:
 * it asks whether the queue is full and then leaves records in the rings, where the kernel counts
 * what does not fit. Memory is taken as the backlog grows, and given back as it shrinks.
 */
#pragma once

#include <pthread.h>

#include "libformat/base/buf.h"

enum {
	/* More than the largest record; and much, since the storing thread wakes to cold caches. */
	BATCH_BYTES = 1 << 20,
};

/* `size` bytes follow it, padded to a multiple of 8. */
struct queue_message {
	uint32_t kind;
	uint32_t size;
	uint64_t value;
};

struct queue_batch {
	struct queue_batch *next;
	size_t size;
	_Alignas(8) uint8_t bytes[BATCH_BYTES];
};

struct store_queue {
	size_t limit;		     /* Batches at which it is full. */
	struct queue_batch *filling; /* The sender's own. */

	pthread_mutex_t lock; /* Guards all below. */
	pthread_cond_t changed;
	struct queue_batch *first, *last, *spare;
	size_t count, spare_count;
	bool closed;
};

void queue_init(struct store_queue *queue, size_t limit_bytes);
void queue_deinit(struct store_queue *queue);

/* The sender's side. */

/* Room for a message of at least @least bytes; *room is how many fit. NULL if out of memory. */
uint8_t *queue_reserve(struct store_queue *queue, size_t least, size_t *room);

/* Make a message of the first @size bytes of that room. */
void queue_commit(struct store_queue *queue, uint32_t kind, uint64_t value, size_t size);

/* Both at once, from a copy of @data. */
int queue_send(struct store_queue *queue, uint32_t kind, uint64_t value, const void *data,
	       size_t size, struct prec_error *err);

/* Hand over what has been sent; or return false, if the receiver has a backlog anyway. */
bool queue_offer(struct store_queue *queue);

/* Hand over what has been sent, and say that no more will come. */
void queue_close(struct store_queue *queue);

/* The receiver's side. */

/* Wait up to @ns for a batch or for the queue's closing. False if neither came. */
bool queue_await(struct store_queue *queue, uint64_t ns);

/* Wait for the next batch. NULL once the queue is closed and empty. */
struct queue_batch *queue_receive(struct store_queue *queue);
void queue_recycle(struct store_queue *queue, struct queue_batch *batch);

/* The message at *offset, which starts at 0 and is moved on. NULL after the last. */
const struct queue_message *batch_next(const struct queue_batch *batch, size_t *offset);

/* Either side: how full the queue is, from 0 for empty to 100 or more. */
unsigned queue_percent_full(struct store_queue *queue);
