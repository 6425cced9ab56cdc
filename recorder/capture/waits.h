/* The threads that are off the CPU, so that the next file of a rotated run can begin with them. */
#pragma once

#include "libformat/container/writer.h"

/* A zeroed one is empty. */
struct open_waits {
	struct prec_map threads;	/* By tid. */
	uint64_t lost_at;		/* The latest time at which a ring reported a loss. */
	uint64_t paused_at, resumed_at; /* Likewise for a pause of all events. */
	uint64_t restated_at;
};

/* Take note of any record but a sample, in any order. */
int waits_see(struct open_waits *waits, const struct prec_events *events, const uint8_t *record,
	      struct prec_error *err);

/* Add a WAITING record for each, no earlier than @watermark, and flush them. */
int waits_restate(struct open_waits *waits, struct prec_writer *writer, uint64_t watermark,
		  struct prec_error *err);

void waits_deinit(struct open_waits *waits);
