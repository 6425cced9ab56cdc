/*
 * The kernel's own clock for records, which no system call reads.
 *
 * Where it is made from the CPU's ticks, the first page of a ring says how. Elsewhere, as in many
 * virtual machines, its distance from CLOCK_MONOTONIC_RAW is measured with samples that rec takes
 * of itself. Either way it takes an event, and two pages of locked memory.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libformat/base/error.h"

/* Nanoseconds are `zero` + (ticks * `mult` >> `shift`). */
struct tick_conversion {
	uint64_t shift, mult, zero;
	bool has_zero;
	/* If the counter is short, only the bits of `mask` count from the value `cycles` on. */
	bool is_short;
	uint64_t cycles, mask;
};

/* Call it before a second thread runs. It does nothing if it has succeeded before. */
int perf_clock_start(struct prec_error *err);

/* The clocks drift, and sleep moves them: call it every second or so, on the same thread. */
void perf_clock_adjust(void);

/* Any thread may call these. */
uint64_t perf_clock_ns(void);
struct tick_conversion perf_clock_conversion(void);
