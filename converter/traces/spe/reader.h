/*
 * The records of one stream. SPE has no packet to synchronize by, so after a bad byte or a break
 * the reader goes on at the next pc that begins a whole and plausible record.
 */
#pragma once

#include "converter/traces/spe/record.h"
#include "converter/traces/stream/cursor.h"

/* To begin, zero it. */
struct spe_reader {
	size_t size;		      /* Of the last record. */
	uint64_t errors, first_error; /* How many places were bad, and the offset of the first. */

	struct trace_bytes bytes;
	size_t at;
	bool is_seeking;
	bool may_repeat; /* Then records are left out until one is later than the last. */
	uint64_t last_stamp;
};

/* Returns 1, 0 when the cursor does, or -1. */
int spe_read(struct spe_reader *reader, struct trace_cursor *cursor, struct spe_record *ret,
	     struct prec_error *err);
