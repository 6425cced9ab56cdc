/* The clock with which the kernel stamps records. */
#pragma once

#include <stdbool.h>
#include <sys/time.h>
#include <sys/types.h>

#include "libformat/base/clock.h"

#define NEVER UINT64_MAX

/* That of events which choose none: see perf_clock.h. */
#define PERF_CLOCK ((clockid_t)-1)

static inline uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * 1000;
}

/* Say what the records' clock is. Call it before a second thread runs. */
void clock_init(clockid_t clock);
clockid_t record_clock(void);

/* What the kernel would stamp a record with now. */
uint64_t record_clock_ns(void);

/* A clock as it is outside any time namespace. */
uint64_t host_clock_ns(clockid_t clock);

/* The CPU's own counter, such as the TSC; 0 where there is none, or it may not be read. */
uint64_t cpu_ticks(void);

/* How far a process's CLOCK_MONOTONIC is ahead of the records'. False if it has gone. */
bool clock_offset_of(pid_t pid, uint64_t *ret);
