/*
 * A recording's records, with each sample joined to its deferred call chain.
 *
 * Since Linux 6.19 a sample's chain can end in a cookie, and its user frames follow in a record of
 * their own when the thread next leaves the kernel. To keep the order of time, the records in
 * between are held back. Recordings without such samples pass straight through.
 */
#pragma once

#include "libformat/reader/reader.h"

enum {
	/* A sample stops waiting for its chain when this much is held back. */
	DEFERRED_MAX_HELD_BYTES = 64 << 20
};

/* To begin, zero it and set the reader. */
struct deferred {
	struct prec_reader *reader;
	uint64_t unjoined; /* Samples that were given up on. */

	/* Positions count every byte that was ever held; `held` begins at `base`. */
	struct prec_buf held;
	uint64_t base, next;
	struct prec_map chains; /* By thread and cookie: where a held chain is. */
	struct prec_record record;
	bool at_end;
};

/* As prec_reader_next(). *chain is the user frames that a sample was waiting for, or empty. */
int deferred_next(struct deferred *deferred, const struct prec_record **ret,
		  struct prec_words *chain, struct prec_error *err);

/* Whether the next record is the reader's next. */
static inline bool deferred_is_idle(const struct deferred *deferred)
{
	return deferred->next == deferred->base + deferred->held.size;
}

/* Whether a record that has just been yielded is a copy, and not the reader's own. */
static inline bool deferred_has_copied(const struct deferred *deferred,
				       const struct prec_record *record)
{
	return record == &deferred->record;
}

void deferred_free(struct deferred *deferred);
