/*
 * Cuts a stream at its PSB packets, at each of which a decoder can start afresh. Only one period
 * and one piece of the stream are in memory at a time.
 */
#pragma once

#include "converter/traces/stream/cursor.h"

struct pt_period {
	struct prec_bytes bytes;
	size_t readable;    /* With what is at hand of the next periods. */
	uint64_t reference; /* The TSC when it was read, or 0. */
	bool is_after_gap;  /* Trace before it is missing. */
	bool extends;	    /* It is the previous period again, of which more has come. */
};

/* A zeroed one is at the start. */
struct pt_periods {
	struct prec_buf buffer;
	size_t start, searched;	    /* In it: the next period, and how far no other begins. */
	struct trace_bytes waiting; /* Taken from the cursor, but not yet in the buffer. */
	uint64_t reference;
	bool has_begun, has_gap;
	uint64_t skipped; /* Bytes that no PSB came before, for the caller to count. */

	struct prec_buf tail; /* The last period, if no PSB was seen to end it. */
	bool is_given;	      /* That is all that the buffer has. */

	/* The hashes of the periods of the previous snapshot, and of this one. */
	struct prec_map earlier, latest;
	bool may_repeat, has_repeated;
};

/* The result lasts until the next call. Returns 1, -1, or 0 when the cursor does. */
int pt_periods_next(struct pt_periods *periods, struct trace_cursor *cursor, struct pt_period *ret,
		    struct prec_error *err);
void pt_periods_free(struct pt_periods *periods);
