/* The clock with which the kernel stamps records. */
#pragma once

#include <stdbool.h>
#include <sys/time.h>
#include <sys/types.h>

#include "libformat/base/clock.h"

#define NEVER UINT64_MAX

static inline uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * 1000;
}

/* Learn how a time namespace shifts this process's clocks. Call it before a second thread runs. */
void clock_init(void);

/* What the kernel would stamp a record with now, which no time namespace shifts. */
uint64_t record_clock_ns(clockid_t clock);

/* How far a process's CLOCK_MONOTONIC is ahead of the records'. False if it has gone. */
bool clock_offset_of(pid_t pid, uint64_t *ret);
