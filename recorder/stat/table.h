/* The table that `rec --stat` prints, laid out as perf stat's is. */
#pragma once

#include <sys/resource.h>

#include "recorder/plan/plan.h"

/* One event, summed over the counters that the options do not ask to see apart. */
struct stat_row {
	size_t event;
	int place;	/* The CPU with -A, the thread with --per-thread, or -1. */
	char label[32]; /* For that place, or empty. */
	uint64_t value, enabled_ns, running_ns;
	double estimate; /* The sum of each counter's own estimate. */
	double spread;	 /* Of a mean: its standard error, as a share of it. */
	bool counted;
};

struct stat_table {
	const struct event_plan *plan;
	const struct stat_row *rows;
	size_t row_count;
	uint64_t since_start_ns, interval_ns;
	size_t runs;   /* Of which all this is the mean; 0 without -r. */
	double spread; /* Of that time. */
	FILE *out;
};

/* One interval's rows, each after its time. */
void table_print_interval(const struct stat_table *table, bool with_heading);

/* The rows of a whole run, with the times that it took. @usage may be NULL. */
void table_print_summary(const struct stat_table *table, const struct rusage *usage);
