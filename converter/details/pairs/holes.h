/*
 * Holes: spans of time in which records may be missing, by a loss, by damage or in a pause. This
 * is the one place that says whether two records may be paired. Memory grows with the holes alone.
 */
#pragma once

#include "converter/details/context/context.h"

/* A record's place among the holes. */
struct record_moment {
	uint64_t number;      /* Counted from 1. */
	uint32_t known_holes; /* How many were known at once: all but the rings' own. */
	bool is_in_damage;
};

struct record_holes {
	bool matter;		  /* Set by a handler that has something to pair, as it begins. */
	struct record_moment now; /* Of the record in hand. */
	bool is_paused;

	struct prec_map rings;
	struct hole_edge *edges;
	size_t edge_count, edge_capacity;
	uint32_t passed; /* Of the recording's own holes. */
};

/* Call it for each record before any handler gets it; for a sample, only if they `matter`. */
int holes_step(struct record_holes *h, const struct detail_context *ctx,
	       const struct prec_record *record, struct prec_error *err);

/* Whether the records so far have shown none. */
static inline bool holes_are_none(const struct record_holes *h)
{
	return !h->edge_count && !h->now.known_holes && !h->is_paused;
}

/* After the last record. Only then can the two questions below be asked. */
int holes_end(struct record_holes *h, const struct detail_context *ctx, struct prec_error *err);
void holes_deinit(struct record_holes *h);

/* Whether the records of @from and @to may be partners: no hole begins or ends between them. */
bool holes_may_pair(const struct record_holes *h, struct record_moment from,
		    struct record_moment to);

/* Whether some CPUs' records are missing @at that moment, so a thread could be running unseen. */
bool holes_cover(const struct record_holes *h, struct record_moment at);
