/*
 * How large the rings are meant to be, and how much of the stack a sample can then copy.
 *
 * A copy takes its full size in the ring, however little of the stack there is. So its size decides
 * how late rec can be before a sample is lost, and is chosen from the rate and the ring.
 */
#pragma once

#include "recorder/plan/plan.h"

/* Enough for nearly every sample of nearly every program. */
#define AMPLE_STACK_BYTES (16 << 10)

/* Sizes for each ring of samples, and for the ring of copies beside it. */
struct ring_sizes {
	size_t least;  /* A smaller one could not hold one sample. */
	size_t needed; /* What the events should have even if rec adds no copies of its own. */
	size_t wanted; /* That of -m, if given. */
	size_t copies; /* Wanted for copies that are apart; 0 if none are. */
};

/* What any user may lock for each CPU, and the size of a ring where nothing calls for more. */
#define USUAL_RING_BYTES (512 << 10)

/* @places is the number of CPUs or threads that have rings. */
struct ring_sizes plan_ring_sizes(const struct event_plan *plan, size_t places);

/* A ring of samples is only made larger than needed if this much is left for that of copies. */
size_t plan_copies_due(struct ring_sizes sizes, size_t sample_bytes);

/* The ring of sideband that goes with a ring of samples of @sample_bytes. */
size_t plan_sideband_bytes(const struct event_plan *plan, const struct prec_attr *tracker,
			   size_t sample_bytes);

/* Whether to put the sideband into rings of this size, rather than halve them to make room. */
bool plan_shares_rings(const struct event_plan *plan, size_t sample_bytes);

/* Fit the copies and the wake-ups to rings of this size. True if that changed an attr. */
bool plan_fit_to_rings(struct event_plan *plan, size_t sample_bytes);

/* The bytes that rec chooses to copy with such rings: 0 for none; -1 if it has no choice. */
long plan_fitted_copy(const struct event_plan *plan, size_t sample_bytes);

/* Have each AUX ring be of this size, and fit the tracers' wake-ups to it. */
void plan_fit_to_aux_rings(struct event_plan *plan, size_t aux_bytes);
