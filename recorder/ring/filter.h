/*
 * Drops the records that should not have been written. Most runs have none, and skip this.
 *
 * A thread with two sets of counters keeps the records of one. An event with the term nr=N runs on
 * a little before it can be stopped, and its first N samples are kept. A tracer that has to watch
 * whole CPUs keeps its target's samples, and an event with --exclude-perf those that are not rec's.
 * The anchors of uprobes learn of new processes here too, and a lookout's hits are rewritten.
 */
#pragma once

#include "libformat/record/events.h"
#include "recorder/open/counters.h"
#include "recorder/ring/descendants.h"
#include "recorder/ring/duplicates.h"
#include "recorder/ring/lookouts.h"

struct record_filter {
	struct counters *counters;
	const struct prec_events *events;
	bool has_late_threads; /* Set it if a thread may have two sets of counters. */
	struct duplicate_filter duplicates;
	uint64_t *samples; /* For each event, if any has a limit. */
	bool follows_descendants;
	struct target_descendants descendants;
	struct lookouts lookouts;
	uint32_t own_pid; /* 0 unless an event leaves out rec's hits. */
};

int filter_start(struct record_filter *filter, struct counters *counters,
		 const struct prec_events *events, struct prec_error *err);
void filter_deinit(struct record_filter *filter);

static inline bool filter_is_needed(const struct record_filter *filter)
{
	return filter->has_late_threads || filter->samples || filter->follows_descendants ||
	       filter->own_pid || filter->lookouts.kinds || filter->counters->anchors.follows_forks;
}

/* Remove records in place, and update *size. A FORK must come before its child's records. */
int filter_apply(struct record_filter *filter, uint8_t *records, size_t *size,
		 struct prec_error *err);

/* Say that every ring has been emptied once more, but with @samples_wait the overwritten ones. */
void filter_end_round(struct record_filter *filter, bool samples_wait);
