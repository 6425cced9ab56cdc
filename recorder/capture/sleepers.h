/*
 * What can be had of a thread that is blocked, without stopping it: from /proc, its system call,
 * its stack pointer and program counter, and the kernel's stack; and the top of its own stack.
 */
#pragma once

#include "libformat/record/sample.h"
#include "recorder/plan/plan.h"

/* The kernel counts ids up from 1. */
#define SLEEPERS_ID (UINT64_C(1) << 62)

enum {
	SLEEPER_STACK_BYTES = 60 << 10,
	SLEEPER_KERNEL_FRAMES = 64,
	SLEEPER_FUTEX_ARGUMENTS = 3,
};

/* A zeroed one can be freed. */
struct sleeper_reader {
	const struct prec_attr *attr; /* Of their event; NULL if the run has none. */
	struct prec_map kernel;	      /* A function's address, by the hash of its name and size. */

	bool with_futexes;

	/* The parts of the last sample. `raw` has a call's number, and a futex's arguments. */
	uint8_t raw[sizeof(int32_t) + SLEEPER_FUTEX_ARGUMENTS * sizeof(uint64_t)];
	uint64_t registers[2], chain[1 + SLEEPER_KERNEL_FRAMES];
	uint8_t *stack;
	int64_t switches; /* How often its thread had left a CPU. */
};

/* Whether threads can be blocked already when this run's events are turned on. */
bool sleepers_are_wanted(const struct event_plan *plan);
struct prec_event sleepers_event(const struct event_plan *plan);

/* It may read the kernel's symbols, which takes a while. Set `attr` once the events have opened. */
int sleeper_reader_init(struct sleeper_reader *reader, const struct event_plan *plan,
			struct prec_error *err);
void sleeper_reader_deinit(struct sleeper_reader *reader);

/*
 * False unless the thread is blocked, and stays so while it is read. The sample is not pruned, and
 * borrows from @reader. It has no `ip` if nothing of its stack may be read.
 */
bool sleeper_read(struct sleeper_reader *reader, pid_t tid, struct prec_sample *ret);

/* Whether the thread of the last sample has run since that was begun. */
bool sleeper_has_woken(const struct sleeper_reader *reader, pid_t tid);
