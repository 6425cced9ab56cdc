/*
 * Moves records from the rings to the store's queue, in rounds.
 *
 * A round notes how much each ring of samples holds, empties the sideband's rings, and then takes
 * just those samples. So every mapping is sent before the samples that lie in it. Samples are
 * pruned where they lie, on their way out of the ring.
 */
#pragma once

#include "libformat/record/sideband.h"
#include "recorder/capture/sleepers.h"
#include "recorder/interpreters/interpreters.h"
#include "recorder/output/store.h"
#include "recorder/ring/copies.h"
#include "recorder/ring/filter.h"
#include "recorder/ring/rings.h"

struct drain {
	/* All borrowed. */
	struct rings *rings;
	struct record_filter *filter;
	struct interpreters *interpreters;
	struct store_thread *store;
	const struct prec_events *events;

	struct pruner *pruner;	    /* NULL if no event is pruned. */
	struct copy_joiner *joiner; /* NULL if no event has its copies apart. */
	struct prec_buf taken;	    /* Records that are pruned, but not yet filtered and sent. */
	struct prec_buf wrapped;    /* Room for one that goes around the end of its ring. */

	/* The last round found sideband; it left records behind, for the queue was full. */
	bool saw_sideband, is_behind;
	bool is_urgent;	     /* The queue holds something that is worth waking the store for. */
	bool hold_watermark; /* Records with time 0 are still to come. */
	bool is_last;	     /* The events are off: take everything, however full the queue. */
	uint64_t watermark;
	uint64_t drained_at; /* When the last round began that left no samples behind. */
	/* Sideband was lost after this time, and no hole has been recorded for it yet; or 0. */
	uint64_t hole_start;

	/* With overwritten rings, how far back the sideband is kept: see keep_history(). */
	size_t history_limit, history_bytes;
	uint64_t history_mark;

	/* With -S: when the last snapshot was taken, and whether the present file has one. */
	uint64_t snapshot_at;
	bool has_snapshot;
};

int drain_init(struct drain *drain, struct rings *rings, struct record_filter *filter,
	       struct interpreters *interpreters, struct store_thread *store,
	       struct prec_error *err);
void drain_deinit(struct drain *drain);

int drain_round(struct drain *drain, struct prec_error *err);

/*
 * A round of the sideband alone, which is urgent, as processes and their files vanish. Samples
 * cost far less in large batches, since the encoder's tables then stay in the CPU's cache.
 */
int drain_sideband(struct drain *drain, struct prec_error *err);

/* Whether sideband is coming, and the samples have room to stay in their rings meanwhile. */
bool drain_samples_can_wait(const struct drain *drain);

/* A round that also takes what is new in the overwritten rings. */
int drain_dump(struct drain *drain, struct prec_error *err);

/* Send whole records that rec has made. */
int drain_send(struct drain *drain, struct cpu cpu, const uint8_t *records, size_t size,
	       struct prec_error *err);

/* Prune and send the sample that @reader has just made, with any frames of an interpreter. */
int drain_send_sleeper(struct drain *drain, const struct sleeper_reader *reader,
		       struct prec_sample *sample, struct prec_error *err);

/* Keep a number in the recording. */
int drain_send_fact(struct drain *drain, const char *key, uint64_t value, struct prec_error *err);

/* Have the store act now on the mappings that were sent that way. */
int drain_hurry(struct drain *drain, struct prec_error *err);

/* Make one record and send it. A NULL @trailer is that of the first event, at time 0. */
int drain_synthesize(struct drain *drain, uint32_t type, const struct prec_sideband *body,
		     const struct prec_sample *trailer, struct prec_error *err);
