/*
 * Moves hardware traces from the AUX rings to the store's queue, and keeps the tracers going.
 *
 * A round takes all that a ring has published, or nothing if the queue is full, and only then the
 * records that tell of it. So a file has the record of each truncation in its trace.
 */
#pragma once

#include "recorder/ring/drain.h"

/* The steps of a round, for a ring that has an AUX ring. Its `due` is set before the first. */
void tracers_note_due(struct shared_ring *shared);
int tracers_move(struct drain *drain, struct shared_ring *shared, struct prec_error *err);
void tracers_see(struct shared_ring *shared, const uint8_t *record);

/* The last step, for all rings: turn on again the tracers that the kernel has turned off. */
int tracers_revive(struct drain *drain, struct prec_error *err);

/*
 * Get hold of the trace up to now: with -S by a snapshot, and otherwise by having the tracers
 * publish it. A round or a dump must follow.
 */
int tracers_catch_up(struct drain *drain, struct prec_error *err);

/*
 * So that a slow trace does not lie unseen below the watermark, have the first tracer of each ring
 * publish it. There can be too many others to ask this often; they do so when they leave the CPU.
 */
void tracers_publish(const struct rings *rings);
