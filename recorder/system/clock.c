#include "recorder/system/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libformat/base/bytes.h"

/* Modulo 2^64, since they can be negative. */
static uint64_t monotonic_offset, boottime_offset;

/* Each line is "CLOCK SECONDS NANOSECONDS". */
void clock_init(void)
{
	FILE *file = fopen("/proc/self/timens_offsets", "re");
	char line[128];

	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		char *at = line + strcspn(line, " ");
		uint64_t offset = (uint64_t)strtoll(at, &at, 10) * SECOND;

		offset += strtoull(at, NULL, 10);
		if (prec_starts_with(line, "monotonic "))
			monotonic_offset = offset;
		else if (prec_starts_with(line, "boottime "))
			boottime_offset = offset;
	}
	fclose(file);
}

uint64_t record_clock_ns(clockid_t clock)
{
	if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW)
		return clock_ns(clock) - monotonic_offset;
	return clock_ns(clock) - (clock == CLOCK_BOOTTIME ? boottime_offset : 0);
}
