#include "recorder/system/perf_clock.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/system/clock.h"
#include "recorder/system/perf_event.h"
#include "recorder/system/ring.h"

#define TRIES 3

/* Of an event that samples the page faults of the thread that started it. */
static struct ring faults;

/* From CLOCK_MONOTONIC_RAW, modulo 2^64. */
static _Atomic uint64_t distance;

struct tick_conversion perf_clock_conversion(void)
{
	const volatile struct perf_event_mmap_page *page = faults.control;
	struct tick_conversion how = { 0 };

	/* The kernel counts `lock` up before and after it changes the page. */
	while (page) {
		uint32_t version = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);

		how = (struct tick_conversion){ .shift = page->time_shift,
						.mult = page->time_mult,
						.zero = page->time_zero,
						.has_zero = page->cap_user_time_zero,
						.is_short = page->cap_user_time_short,
						.cycles = page->time_cycles,
						.mask = page->time_mask };
		if (!(version & 1) && __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE) == version)
			break;
	}
	return how;
}

uint64_t perf_clock_ns(void)
{
	struct tick_conversion how = perf_clock_conversion();
	uint64_t ticks = how.has_zero ? cpu_ticks() : 0;

	if (!ticks)
		return clock_ns(CLOCK_MONOTONIC_RAW) + distance;
	if (how.is_short)
		ticks = how.cycles + ((ticks - how.cycles) & how.mask);
	uint64_t low_bits = ticks & ((UINT64_C(1) << how.shift) - 1);

	return how.zero + (ticks >> how.shift) * how.mult + (low_bits * how.mult >> how.shift);
}

/* The time of the last sample in the ring, which is emptied; 0 if there is none. */
static uint64_t last_fault(void)
{
	struct {
		struct perf_event_header header;
		uint64_t time;
	} record;
	uint64_t time = 0;

	while (ring_unread(&faults)) {
		ring_peek(&faults, &record, sizeof(record));
		ring_release(&faults, record.header.size);
		if (record.header.type == PERF_RECORD_SAMPLE)
			time = record.time;
	}
	return time;
}

/* Of a few faults, the one that took the least time counts. */
static bool measure(void)
{
	size_t page_size = getpagesize();
	volatile uint8_t *fresh = mmap(NULL, TRIES * page_size, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t least = NEVER, best = 0;

	if (fresh == MAP_FAILED)
		return false;
	/* This also has the kernel write the conversion anew. */
	ioctl(faults.fd, PERF_EVENT_IOC_ENABLE, 0);
	for (size_t i = 0; i < TRIES; i++) {
		uint64_t before = clock_ns(CLOCK_MONOTONIC_RAW);

		fresh[i * page_size] = 1;
		uint64_t took = clock_ns(CLOCK_MONOTONIC_RAW) - before, stamp = last_fault();

		if (stamp && took < least) {
			least = took;
			best = stamp - before - took / 2;
		}
	}
	ioctl(faults.fd, PERF_EVENT_IOC_DISABLE, 0);
	munmap((void *)fresh, TRIES * page_size);
	if (least != NEVER)
		distance = best;
	return least != NEVER;
}

int perf_clock_start(struct prec_error *err)
{
	struct prec_attr attr = kernel_plain_attr();

	if (faults.control)
		return 0;
	attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_TIME;
	int fd = kernel_open(&attr, 0, CPU_ANY, -1, 0);

	if (fd >= 0 && !ring_map(&faults, fd, getpagesize(), false) && measure())
		return 0;
	int cause = fd < 0 ? -fd : errno;

	ring_unmap(&faults);
	if (fd >= 0)
		close(fd);
	return prec_fail_os(err, cause, "cannot read the kernel's clock for records");
}

void perf_clock_adjust(void)
{
	if (faults.control)
		measure();
}
