/*
 * Tables whose rows join two records: the ends of a wait, of a wakeup's delay, of a system call.
 *
 * Whether records are missing between two can come out at any later time. So a handler matches
 * records as if none were, and holds each pair with the moments of its ends (held.h). When the
 * records are over it asks sight.h about each, and writes the rows in the order of the pairs.
 */
#pragma once

#include "converter/details/context/handler.h"

extern const struct detail_handler off_cpu_handler, wakeups_handler, syscalls_handler,
	locks_handler;

/* It follows the same switch records, but makes no pairs. */
extern const struct detail_handler parallelism_handler;
