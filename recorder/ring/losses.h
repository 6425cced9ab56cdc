/*
 * The losses that no ring announces. The kernel writes a LOST record only ahead of the next record
 * that fits, and at the end of a run there is none.
 */
#pragma once

#include "recorder/ring/drain.h"

/* All that a ring has dropped so far. Returns 1; 0 if the kernel does not say; or -1. */
int losses_of_ring(const struct rings *rings, size_t ring, uint64_t *ret, struct prec_error *err);

/* After the last round: send a LOST record for each ring that owes one. */
int losses_send_unannounced(struct drain *drain, uint64_t time, struct prec_error *err);
