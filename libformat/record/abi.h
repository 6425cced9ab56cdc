/*
 * The perf_event ABI: the installed header, what came after Linux 5.10's, and the records that
 * only this project writes. Newer names carry our prefix, as enumerators cannot be tested for.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PREC_SAMPLE_DATA_PAGE_SIZE (1ull << 22)
#define PREC_SAMPLE_CODE_PAGE_SIZE (1ull << 23)
#define PREC_SAMPLE_WEIGHT_STRUCT (1ull << 24)
#define PREC_SAMPLE_KNOWN ((1ull << 25) - 1)
#define PREC_FORMAT_LOST (1ull << 4)
#define PREC_BRANCH_COUNTERS (1ull << 19)
#define PREC_CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define PREC_MISC_MMAP_BUILD_ID (1u << 14)
#define PREC_MISC_LOST_SAMPLES_BPF (1u << 15)
#define PREC_REGS_ABI_SIMD 4u
/* In place of the size of a stack copy: see struct prec_pruned_stack. */
#define PREC_STACK_PRUNED (1ull << 63)

enum {
	PREC_HEADER_BYTES = 8,

	PREC_RECORD_AUX_OUTPUT_HW_ID = 21,
	PREC_RECORD_CALLCHAIN_DEFERRED = 22,
	/* Types from here on are not the kernel's, and have no sample_id trailer. */
	PREC_RECORD_USER_START = 64,
	PREC_RECORD_LAST_OF_PERF = 255,

	/* What one counter counted in one interval. */
	PREC_RECORD_COUNT = 0x10000,
	/*
	 * A hole in which records that changed threads or mappings are missing lies between these
	 * two, which have the names that spec/container.md and `recfile dump` give them.
	 * In between, no address space can be trusted. After the end, only what later records say
	 * can be: the next checkpoint's records restate what is alive.
	 */
	PREC_RECORD_GAP_BEGIN = 0x10001,
	PREC_RECORD_GAP_END = 0x10002,
	/* The recorder is about to turn events off; it has turned them on. */
	PREC_RECORD_PAUSE = 0x10003,
	PREC_RECORD_RESUME = 0x10004,
	/* In a copy of a damaged recording: its flags are the `damage` of the records after it. */
	PREC_RECORD_DAMAGE = 0x10005,
	/* A thread that was off the CPU when this file began. */
	PREC_RECORD_WAITING = 0x10006,
	/* A thread has gone where the events may not see it. */
	PREC_RECORD_UNSEEN = 0x10007,
	PREC_RECORD_LAST_OF_CONTAINER = PREC_RECORD_UNSEEN,
};

/* The parts of a record's `damage`, which says where it stands among its recording's `holes`. */
#define PREC_DAMAGE_BEFORE UINT64_C(0xffffffff) /* How many were stored before it. */
#define PREC_DAMAGE_INSIDE (UINT64_C(1) << 32)	/* Its time lies in one. */
#define PREC_DAMAGE_PASSED_SHIFT 33		/* How many end before its time. */

/* Bits of a PREC_RECORD_WAITING's flags. */
enum {
	PREC_WAITING_PREEMPTED = 1 << 0,
	PREC_WAITING_UNCERTAIN = 1 << 1, /* Records have been lost since it left. */
	PREC_WAITING_FOUND = 1 << 2,	 /* It was found asleep, and may have run since `since`. */
};

/* Bits of a PREC_RECORD_UNSEEN's flags. Without any, it is of a thread or a process; 0 is all. */
enum {
	PREC_UNSEEN_RUNS = 1 << 0, /* The thread has just got a CPU that is not watched. */
};

/* Bits of the flags of a PREC_RECORD_PAUSE or PREC_RECORD_RESUME. */
enum {
	PREC_PAUSE_SOME = 1 << 0, /* It concerns only some of the events. */
};

/* Bits of a PREC_RECORD_COUNT's flags. */
enum {
	/* The total of a sampling event over the recording, and not a result of --stat. */
	PREC_COUNT_SAMPLED = 1 << 0,
	/* `enabled` leaves out the time that its threads spent on CPUs that it does not cover. */
	PREC_COUNT_IN_REACH = 1 << 1,
};

/* perf's own records, which only a perf.data survey acts on. The reader passes over them. */
static inline int prec_is_perfs_own(uint32_t type)
{
	return type >= PREC_RECORD_USER_START && type <= PREC_RECORD_LAST_OF_PERF;
}

static inline int prec_is_context_marker(uint64_t address)
{
	return address >= (uint64_t)PERF_CONTEXT_MAX;
}
