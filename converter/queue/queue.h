/*
 * Takes each record through the machine at once, and through the commit some thousands of records
 * later. In between, the workers unwind the samples. No record is copied but for its parsed form:
 * the reader keeps its bytes.
 *
 * When a record is committed depends on the recording alone, and never on the number of workers or
 * on their speed. So the symbol store hears the same calls in the same order for every -j.
 */
#pragma once

#include "converter/queue/intake.h"
#include "converter/queue/workers.h"

/* To begin, zero it and call queue_begin(). */
struct record_queue {
	struct commit *commit;
	struct machine_intake intake;
	struct workers workers;

	/* A ring. Batch number `closed` is being filled. */
	struct record_batch batches[QUEUE_BATCHES];
	uint64_t closed, committed;
	size_t lead, max_lead; /* How many closed batches may wait, now and at most. */
};

/* Call it after commit_begin(). Up to @jobs threads will unwind, the caller's among them. */
void queue_begin(struct record_queue *queue, struct commit *commit, unsigned jobs);

/* Add the record that the reader has just yielded. */
int queue_add(struct record_queue *queue, const struct prec_record *record, struct prec_error *err);

/*
 * Add a record whose bytes are not the reader's, and commit it before they change. @deferred is the
 * user frames that a sample was waiting for, or empty.
 */
int queue_add_now(struct record_queue *queue, const struct prec_record *record,
		  struct prec_words deferred, struct prec_error *err);

/* Add a sample that a decoder made. What it points to is copied. It is a trace_sink. */
int queue_add_decoded(void *context, const struct prec_record *record, struct prec_error *err);

/* Commit every record that has been added. */
int queue_flush(struct record_queue *queue, struct prec_error *err);

/* Stops the workers, and drops what has not been committed. */
void queue_free(struct record_queue *queue);
