/*
 * What a checkpoint restates: the threads, mappings, kernel symbols and cgroups that are alive.
 * Changes arrive ring by ring, so they wait here until the watermark shows their order.
 * A zeroed struct is empty.
 */
#pragma once

#include "libformat/base/heap.h"
#include "libformat/record/record.h"

struct prec_live {
	struct prec_heap waiting;
	uint64_t arrived, applied; /* Counts of changes. */
	struct prec_map processes; /* By pid; the kernel's mappings are under -1. */
	struct prec_map ksymbols;  /* By address. */
	struct prec_map cgroups;   /* By id. */
};

/* Takes one whole record. Returns 0, or -1 with the error that its context holds filled in. */
struct prec_record_sink {
	int (*take)(void *context, const uint8_t *record);
	void *context;
};

/* Whether losing a record of this type could give a later sample a wrong name. */
bool prec_changes_names(uint32_t type);

/* Keep a copy of @record, if it is of a type that matters here. */
int prec_live_add(struct prec_live *live, const struct prec_events *events, const uint8_t *record,
		  uint64_t time, struct prec_error *err);

/* Apply the changes up to and including @time. */
int prec_live_advance(struct prec_live *live, const struct prec_events *events, uint64_t time,
		      struct prec_error *err);

/* Synthesize the records that restate the applied changes, stamped with @time. */
int prec_live_restate(struct prec_live *live, const struct prec_events *events, uint64_t time,
		      struct prec_record_sink sink, struct prec_error *err);

/* Pass on the changes that are still waiting, in time order. */
int prec_live_replay(struct prec_live *live, struct prec_record_sink sink);

void prec_live_free(struct prec_live *live);
