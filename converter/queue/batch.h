/* Consecutive records of any types, which one thread at a time fills, unwinds or commits. */
#pragma once

#include "converter/commit/commit.h"

enum {
	BATCH_RECORDS = 64
};

/* A zeroed one is empty. */
struct record_batch {
	size_t count, bytes;
	bool is_walked;		/* The workers' lock guards it. */
	struct prec_buf frames; /* Those that were unwound, of one sample after another. */

	bool has_view;
	struct address_view view;		  /* The last that an item came to own. */
	struct prec_batch *chunks[BATCH_RECORDS]; /* Where the reader has each one's bytes. */

	struct prec_buf copies[BATCH_RECORDS]; /* Or else what a decoded sample points to. */

	struct queued_record items[BATCH_RECORDS];
	struct prec_record records[BATCH_RECORDS];
};

/* Complete the next item, whose origin is set. */
void batch_add(struct record_batch *batch, const struct prec_record *record,
	       const struct prec_events *events, struct prec_words deferred);

/* Give the last item, a sample, its own chain, raw data and branches. False if memory ran out. */
bool batch_copy_last(struct record_batch *batch);

void batch_free(struct record_batch *batch);

/*
 * Unwind and hash the samples, ahead of their turn. One that fails, mostly since it is the first to
 * need a module, is left to the commit, which tries again and reports any error.
 */
void batch_walk(struct record_batch *batch, struct stack_walker *walker);
