/*
 * Defines probes in tracefs. One that is opened through its PMU cannot be inherited, since the
 * kernel would look for its name in the memory of the task that forks; and it has only one place.
 *
 * A definition outlasts its maker. So a small process waits for rec to end, however it does, and
 * removes them; and the next rec that defines any removes those that are left.
 */
#pragma once

#include "recorder/open/rehearsal.h"

/* A zeroed one has none. */
struct defined_probes {
	pid_t sweeper;
	int channel; /* To it. */
	int lock;    /* Keeps other recs from removing those that are not open yet; or -1. */
	struct probe_rehearsal rehearsal;
};

/* Set the `defined_id` of events. Call it with one thread, and probes_remove() in any case. */
int probes_define(struct defined_probes *probes, struct event_plan *plan, struct prec_error *err);

/* Say that the events are open, after which the kernel keeps their definitions. */
void probes_unlock(struct defined_probes *probes);

/* Call it when they have been closed. */
void probes_remove(struct defined_probes *probes);
