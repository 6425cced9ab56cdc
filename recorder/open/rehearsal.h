/*
 * Sets each uprobe in rec itself, before its events are opened. The kernel looks at the instruction
 * only when a process has it mapped, and says nothing if that happens later and it cannot probe it.
 * It also serves the probes on one instruction from the newest on, so this puts entries before
 * exits.
 */
#pragma once

#include "recorder/plan/plan.h"

/* A zeroed one is empty. */
struct probe_rehearsal {
	int *descriptors;
	size_t count, capacity;
};

/* Fails if the kernel cannot probe an instruction. Call rehearsal_end() in any case. */
int rehearsal_begin(struct probe_rehearsal *rehearsal, const struct event_list *events,
		    struct prec_error *err);

/* Call it once the events are open. */
void rehearsal_end(struct probe_rehearsal *rehearsal);
