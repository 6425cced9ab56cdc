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
	struct prec_heap batches; /* By their next entries. */
	struct prec_batch *lent;  /* Used up, but it holds the last record. */
	bool holds;		  /* See prec_reader_hold(). */
	/* Lists of the batches that are kept only for that: since the last release, and before. */
	struct prec_batch *retired, *retired_before;
	size_t retired_bytes;	 /* Of the first. */
	size_t resident, budget; /* Bytes in batches that were not spilled. */
	size_t chunks_taken;
	struct prec_spilled *pieces;
	size_t piece_count, piece_capacity;
};

int prec_merger_init(struct prec_merger *merger, struct prec_recording *recording,
		     const struct prec_reader_opts *opts, struct prec_error *err);

/* Accepts a zeroed struct, and leaves one. */
void prec_merger_deinit(struct prec_merger *merger);

/* Be done with the batches that were retired before the last call. */
void prec_merger_release(struct prec_merger *merger);

/* The batch whose next entry comes next; NULL if only prec_merger_next() can tell. */
static inline const struct prec_batch *prec_merger_peek(const struct prec_merger *merger)
{
	const struct prec_heap *batches = &merger->batches;

	if (merger->lent || !batches->count ||
	    (merger->bound && prec_key_before(*merger->bound, batches->items[0].key)))
		return NULL;
	return batches->items[0].value;
}

/* Pass over that entry. */
void prec_merger_skip(struct prec_merger *merger);

/* Returns 1 with a record that is valid until the next call, 0 at the end, or -1. */
int prec_merger_next(struct prec_merger *merger, const uint8_t **record,
		     struct prec_batch_entry *entry, struct prec_error *err);
