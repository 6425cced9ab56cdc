/*
 * Where records are missing, so that two which look like partners may not be: the ends of a system
 * call, of a wait, of a wakeup. It keeps `holes` and `is_patchy` in the context.
 */
#pragma once

#include "converter/details/context/context.h"

/* Before the record of this number, counted from 0, a ring begins or ceases to drop records. */
struct ring_edge {
	uint64_t record;
	bool begins;
};

struct holes {
	bool matter; /* Something is paired. */
	struct ring_edge *edges;
	size_t edge_count, edge_capacity, next_edge;
	uint64_t records;
	int rings_dropping;
	size_t next_missing; /* Among the recording's. */

	bool is_paused;
	uint64_t pauses;
};

/* Where something is to be paired, this reads all the records once, ahead of the conversion. */
int holes_begin(struct holes *h, const struct detail_context *ctx, struct prec_error *err);

/* If they `matter`, call it for every record, before anything else looks at it. */
void holes_step(struct holes *h, struct detail_context *ctx, const struct prec_record *record);

/* For PREC_RECORD_PAUSE and PREC_RECORD_RESUME. */
void holes_pause(struct holes *h, struct detail_context *ctx, const struct prec_record *record);

int holes_end(const struct holes *h, struct detail_context *ctx, struct prec_error *err);
void holes_deinit(struct holes *h);
