/* Reading clocks as nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return timespec_ns(now);
}

/* Learn how a time namespace shifts this process's clocks. Call it before a second thread exists.
 */
void clock_init(void);

/* What the kernel would stamp a record with now, which no time namespace shifts. */
uint64_t record_clock_ns(clockid_t clock);
