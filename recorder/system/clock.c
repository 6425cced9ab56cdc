#include "recorder/system/clock.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "recorder/system/perf_clock.h"
#include "recorder/system/pseudofs.h"

/* Modulo 2^64, since they can be negative. */
static uint64_t monotonic_offset, boottime_offset;
static clockid_t chosen = CLOCK_MONOTONIC;
static bool may_read_ticks;

/* Each line of @offsets is "CLOCK SECONDS NANOSECONDS". */
static uint64_t offset_of(const char *offsets, const char *clock)
{
	char *at = strstr(offsets, clock);
	uint64_t seconds = at ? (uint64_t)strtoll(at + strlen(clock), &at, 10) : 0;

	return at ? seconds * SECOND + strtoull(at, NULL, 10) : 0;
}

void clock_init(clockid_t clock)
{
	char offsets[256];
	int tsc_mode = PR_TSC_ENABLE;

	chosen = clock;
	prctl(PR_GET_TSC, &tsc_mode);
	may_read_ticks = tsc_mode == PR_TSC_ENABLE;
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

clockid_t record_clock(void)
{
	return chosen;
}

uint64_t record_clock_ns(void)
{
	return chosen == PERF_CLOCK ? perf_clock_ns() : host_clock_ns(chosen);
}

uint64_t host_clock_ns(clockid_t clock)
{
	if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW)
		return clock_ns(clock) - monotonic_offset;
	return clock_ns(clock) - (clock == CLOCK_BOOTTIME ? boottime_offset : 0);
}

uint64_t cpu_ticks(void)
{
	uint64_t ticks = 0;

	if (!may_read_ticks)
		return 0;
#if defined(__x86_64__) || defined(__i386__)
	ticks = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#endif
	return ticks;
}
