/*
 * Joins the samples of events that sample every hit to their stack copies.
 *
 * No ring can hold a copy for each hit of a storm. So such an event is opened twice. Its counter
 * writes the samples, without copies. Its copier writes only registers and copies, to a ring of
 * their own, and what does not fit there is no loss: the sample keeps its frame-pointer chain.
 * The kernel serves the copier right after the counter, so a copy belongs to the sample before it.
 */
#pragma once

#include "recorder/prune/prune.h"
#include "recorder/ring/rings.h"

struct copy_joiner {
	/* Both borrowed. */
	struct rings *rings;
	struct pruner *pruner;

	int64_t credit; /* How many more copies are worth waking up for. */
	uint64_t credited_at;
	uint8_t wrapped_copy[UINT16_MAX], wrapped_record[UINT16_MAX];
};

/* *@ret is NULL if no event has its copies apart. Release it with free(). */
int joiner_create(struct rings *rings, struct pruner *pruner, struct copy_joiner **ret,
		  struct prec_error *err);

/*
 * As pruner_copy(), for a record of @shared that ends @end bytes into the unread ones. Copies up to
 * its time are used up.
 */
int joiner_take(struct copy_joiner *joiner, const struct shared_ring *shared, const uint8_t *record,
		size_t end, struct prec_buf *out, struct prec_error *err);

/*
 * Whether copies have been coming too fast for too long. Their rings are then better left full,
 * which spares the workload the copying. @joiner may be NULL.
 */
bool joiner_sees_storm(struct copy_joiner *joiner, uint64_t now);
