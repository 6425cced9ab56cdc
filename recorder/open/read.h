/* Reading open counters. */
#pragma once

#include "recorder/open/counters.h"

/* Totals since the counter was opened, its inheriting children's included. */
struct counter_reading {
	uint64_t value, enabled_ns, running_ns;
	uint64_t lost; /* Records that it could not write; 0 where the kernel does not say. */
	bool has_lost_its_place; /* It is pinned, and the rest is as it was last read. */
};

/*
 * Fill readings[i] for each counters->items[i], with one read for each group. A counter that is
 * pinned and thrown off its PMU leaves its entry as it was.
 */
int counters_read(const struct counters *counters, struct counter_reading *readings,
		  struct prec_error *err);

/* For a kernel without PERF_EVENT_IOC_ID: set the id of the counter that was opened last. */
int counter_read_id(const struct counters *counters, struct counter *counter,
		    struct prec_error *err);
