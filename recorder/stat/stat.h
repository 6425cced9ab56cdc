/* `rec --stat`, and the final counts of a sampling run: readings become count records. */
#pragma once

#include <sys/resource.h>

#include "libformat/record/sideband.h"
#include "recorder/open/counters.h"

struct stat_collector;

/* Takes the body of each PREC_RECORD_COUNT. Returns 0, or -1 with @err set. */
typedef int count_sink(void *context, const struct prec_sideband *count, struct prec_error *err);

/* @start_ns is when counting starts, on the recording's clock. The table goes to @table. */
int stat_create(struct counters *counters, uint64_t start_ns, FILE *table, count_sink *sink,
		void *context, struct stat_collector **ret, struct prec_error *err);
void stat_destroy(struct stat_collector *collector);

/* For -D: counting starts only now. */
void stat_start_at(struct stat_collector *collector, uint64_t start_ns);

/* For -r: forget what was counted since the last run; and after all of them, print their means. */
int stat_start_again(struct stat_collector *collector, struct prec_error *err);
void stat_print_means(struct stat_collector *collector);

/* For -I: store and print what was counted since the last call. */
int stat_interval(struct stat_collector *collector, uint64_t now_ns, struct prec_error *err);

/*
 * Store what was counted since the last interval, or in all, and with --stat print it. A sampling
 * run gets a count for each event. @usage is what wait4() said of the command, or NULL.
 */
int stat_finish(struct stat_collector *collector, uint64_t now_ns, const struct rusage *usage,
		struct prec_error *err);

/* The longest that any counter had been enabled, when they were last read. */
uint64_t stat_longest_enabled_ns(const struct stat_collector *collector);
