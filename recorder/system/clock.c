#include "recorder/system/clock.h"

#include <stdlib.h>
#include <unistd.h>

#include "recorder/system/pseudofs.h"

/* Modulo 2^64, since they can be negative. */
static uint64_t monotonic_offset, boottime_offset;

/* Each line of @offsets is "CLOCK SECONDS NANOSECONDS". */
static uint64_t offset_of(const char *offsets, const char *clock)
{
	char *at = strstr(offsets, clock);
	uint64_t seconds = at ? (uint64_t)strtoll(at + strlen(clock), &at, 10) : 0;

	return at ? seconds * SECOND + strtoull(at, NULL, 10) : 0;
}

void clock_init(void)
{
	char offsets[256];

	if (!pseudofs_read(offsets, sizeof(offsets), AT_FDCWD, "/proc/self/timens_offsets"))
		return;
	monotonic_offset = offset_of(offsets, "monotonic ");
	boottime_offset = offset_of(offsets, "boottime ");
}

bool clock_offset_of(pid_t pid, uint64_t *ret)
{
	char offsets[256];

	*ret = 0;
	if (!pseudofs_read(offsets, sizeof(offsets), AT_FDCWD, "/proc/%d/timens_offsets", pid))
		return access("/proc/self/timens_offsets", F_OK) != 0;
	*ret = offset_of(offsets, "monotonic ");
	return *offsets;
}

uint64_t record_clock_ns(clockid_t clock)
{
	if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW)
		return clock_ns(clock) - monotonic_offset;
	return clock_ns(clock) - (clock == CLOCK_BOOTTIME ? boottime_offset : 0);
}
