/* Consecutive jobs, which one thread walks. */
#pragma once

#include "converter/commit/commit.h"

struct parsed_record {
	struct record_origin origin;
	bool owns_view;
	struct sample_values values;
	struct prec_buf copy; /* Of what a decoded sample points to. */
	struct stack_request request;
	struct prec_record record;
};

/* A zeroed one is empty. */
struct record_batch {
	size_t count, parsed_count, bytes;
	size_t copy_count;    /* So many may have a copy. The others' pages are left alone. */
	bool needs_walk;      /* Once it has been offered, the workers' lock guards it. */
	struct prec_buf kept; /* By stacks_walk(). */
	struct stack_job jobs[BATCH_JOBS];
	struct parsed_record parsed[BATCH_JOBS];
};

/* Complete the next parsed record, whose origin is set, and add its job. */
struct queued_record batch_add(struct record_batch *batch, const struct prec_record *record,
			       const struct prec_events *events, struct prec_words deferred);

/* Give the last record, a sample, its own chain, raw data and branches. False if memory ran out. */
bool batch_copy_last(struct record_batch *batch);

/* Release its views too. */
void batch_empty(struct record_batch *batch);
void batch_free(struct record_batch *batch);
