/*
 * Tells the records that a thread wrote twice, because it has two counters for one event and CPU.
 *
 * A thread that is born while rec attaches may or may not have inherited its creator's counters,
 * and the kernel does not say which. So it gets counters of its own, and passes both on to its
 * descendants. Either tells the whole story, so the first to write for a thread is the one that is
 * kept. That needs no tree of forks, which rings that are read in turn could not give in time.
 */
#pragma once

#include "libformat/base/map.h"
#include "libformat/record/record.h"

/* Starts zeroed. */
struct duplicate_filter {
	struct prec_map threads;
	/* Which of them exited, in this round and the last. */
	struct prec_map exited, exited_before;
};

void duplicates_deinit(struct duplicate_filter *duplicates);

/* Returns 1 for a duplicate, 0 for a record to keep, and -1 if memory ran out. */
int duplicates_check(struct duplicate_filter *duplicates, const struct prec_events *events,
		     const struct prec_record *record, struct prec_error *err);

/* Say that every ring has been emptied once more. */
void duplicates_end_round(struct duplicate_filter *duplicates);
