/*
 * Drops the records that should not have been written. Most runs have none, and skip this.
 *
 * A thread with two sets of counters keeps the records of one. An event with the term nr=N runs on
 * a little before it can be stopped, and its first N samples are kept. A probe that has to watch
 * whole CPUs keeps its target's samples, and an event with --exclude-perf those that are not rec's.
 */
#pragma once

#include "libformat/record/events.h"
#include "recorder/open/counters.h"
#include "recorder/ring/doubles.h"
#include "recorder/ring/family.h"

struct sieve {
	struct counters *counters;
	const struct prec_events *events;
	bool has_latecomers; /* Set it if a thread may have two sets of counters. */
	struct doubles doubles;
	uint64_t *samples; /* For each event, if any has a limit. */
	bool follows_family;
	struct family family;
	uint32_t own_pid; /* 0 unless an event leaves out rec's hits. */
};

int sieve_start(struct sieve *sieve, struct counters *counters, const struct prec_events *events,
		struct prec_error *err);
void sieve_deinit(struct sieve *sieve);

static inline bool sieve_is_needed(const struct sieve *sieve)
{
	return sieve->has_latecomers || sieve->samples || sieve->follows_family || sieve->own_pid;
}

/* Remove records in place, and update *size. A FORK must come before its child's records. */
int sieve_apply(struct sieve *sieve, uint8_t *records, size_t *size, struct prec_error *err);

/* Say that every ring has been emptied once more. */
void sieve_end_round(struct sieve *sieve);
