/* One chunk in memory: its records, and an index of them in time order. */
#pragma once

#include "libformat/base/heap.h"
#include "libformat/recording/recording.h"

struct prec_batch_entry {
	/* The order is the chunk's number, then the record's place in it: no two are equal. */
	struct prec_heap_key key;
	uint32_t offset : 30, timed : 1, has_digest : 1;
	int32_t ring;
};

struct prec_batch {
	struct prec_bytes records; /* In the buffer, or in the mapped input. */
	struct prec_buf buffer;
	struct prec_batch_entry *entries;
	size_t count, capacity;
	size_t next; /* The first entry that has not been taken. */
	/* For one that was spilled: 1 + the number of the piece after it, or 0. */
	size_t following;
	bool spilled, is_mapped;
	struct prec_buf digests; /* One for each record, in stored order. */
	struct prec_batch *next_retired;
};

static inline size_t prec_batch_chunk(const struct prec_batch_entry *entry)
{
	return entry->key.order >> 32;
}

/*
 * Load chunk @number into a zeroed batch, or into a used one, whose memory is already paged in.
 * It only reads the recording, so any thread may call it.
 */
int prec_batch_load(struct prec_batch *batch, const struct prec_recording *recording, size_t number,
		    struct prec_error *err);

/* The same, but the entries are in stored order. */
int prec_batch_load_unsorted(struct prec_batch *batch, const struct prec_recording *recording,
			     size_t number, struct prec_error *err);
void prec_batch_destroy(struct prec_batch *batch);
