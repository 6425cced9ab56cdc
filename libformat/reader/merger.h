/*
 * Merges a recording's chunks into exact time order. A chunk is loaded only when its earliest
 * time is reached, so memory holds just those that overlap. If these pass the budget, what is
 * left of them goes to disk as one sorted run, of which one small piece stays in memory.
 */
#pragma once

#include "libformat/reader/loader.h"

struct prec_spilled {
	struct prec_extent records, entries;
	bool last; /* Of its run. */
};

struct prec_merger {
	struct prec_recording *recording;
	struct prec_loader *loader;
	const struct prec_heap_key *bound;
	struct prec_heap batches;  /* By their next entries. */
	struct prec_batch *lent;   /* Used up, but it holds the last record. */
	struct prec_batch *source; /* Of the last record. */
	size_t retired;		   /* Bytes in batches that are kept only for their holders. */
	size_t resident, budget;   /* Bytes in batches that were not spilled. */
	size_t chunks_taken;
	struct prec_spilled *pieces;
	size_t piece_count, piece_capacity;
};

int prec_merger_init(struct prec_merger *merger, struct prec_recording *recording,
		     const struct prec_reader_opts *opts, struct prec_error *err);

/* Accepts a zeroed struct, and leaves one. */
void prec_merger_deinit(struct prec_merger *merger);

/* Drop one of a batch's holders. */
void prec_merger_release(struct prec_merger *merger, struct prec_batch *batch);

/* Returns 1 with a record that is valid until the next call, 0 at the end, or -1. */
int prec_merger_next(struct prec_merger *merger, const uint8_t **record,
		     struct prec_batch_entry *entry, struct prec_error *err);
