/*
 * Takes records through the stages in rounds of some thousands. Each goes through the machine at
 * once, and is committed when the next round is full too. In between, the workers walk the stacks
 * whose chains are not known. The reader keeps the records' bytes.
 *
 * When a record is committed depends on the recording alone, and never on the number of workers or
 * on their speed. So the symbol store hears the same calls in the same order for every -j.
 */
#pragma once

#include "converter/queue/intake.h"
#include "converter/queue/workers.h"

enum {
	ROUND_BATCHES = ROUND_JOBS / BATCH_JOBS,
	KNOWN_THREADS = 256,
};

struct queued_round {
	struct round round;
	size_t closed; /* The number of the batch that is being filled. */
	struct record_batch batches[ROUND_BATCHES];
};

/* To begin, zero it and call queue_begin(). */
struct record_queue {
	struct commit *commit;
	struct machine_intake intake;
	struct workers workers;

	/* By tid: where a thread's next sample would come from, while nothing else happens. */
	struct known_thread {
		uint64_t epoch;
		int32_t pid, tid;
		const struct record_origin *origin;
		struct chain_hash view_hash;
	} threads[KNOWN_THREADS];
	uint64_t epoch; /* It rises with each round, and whenever the machine may have changed. */
	const struct address_view *last_view; /* That a record of this round came to own. */

	struct queued_round rounds[2];
	struct queued_round *filling; /* The other waits for its commit. */
	uint64_t parsed_samples;
};

/* Call it after commit_begin(). Up to @jobs threads will walk, the caller's among them. */
void queue_begin(struct record_queue *queue, struct commit *commit, unsigned jobs);

/* Have the reader make digests. Then this adds its next records, for as long as they have one. */
void queue_want_digests(struct record_queue *queue);
int queue_add_digested(struct record_queue *queue, struct prec_error *err);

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
