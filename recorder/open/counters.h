/*
 * The plan's events, opened: one counter for each event, CPU and thread.
 *
 * The first thread or CPU on which an event opens settles it. Fallbacks may change its name, attr
 * and group until then, and never afterwards. So write the events' definitions after
 * counters_open(); from then on only counters and notices are added.
 */
#pragma once

#include "recorder/open/anchors.h"

struct counter {
	int fd;
	int copier; /* Takes the stack copies of its samples, if those are apart; or -1. */
	uint64_t id;
	size_t event; /* Index in plan->events. */
	struct cpu cpu;
	pid_t tid; /* -1: every task on the CPU. */
	bool started;
	bool is_on;   /* As far as rec is concerned: the kernel turns tracers off by itself. */
	bool is_dead; /* It was of a whole CPU, and that has been offline. */
};

struct counters {
	struct event_plan *plan; /* Borrowed. */
	struct counter *items;	 /* An index stays good once the counter has started. */
	size_t count, capacity;
	bool paused;	  /* From the start with -D. */
	bool has_started; /* The command's exec is no longer to be waited for. */
	struct counter_opener *opener;
	struct probe_anchors anchors;
};

/*
 * Open the CPU-wide events, and the others on each of @tids: the held command, or the threads
 * to attach to. Threads that have gone are skipped, unless all have. Everything starts disabled.
 * It raises the soft limit on descriptors, so fork the command first.
 * Call counters_deinit() whatever the result.
 */
int counters_open(struct counters *counters, struct event_plan *plan, const pid_t *tids,
		  size_t tid_count, struct prec_error *err);

/* Append counters for one more thread. Returns 0, or 1 and adds none if it has gone, or -1. */
int counters_add_thread(struct counters *counters, pid_t tid, struct prec_error *err);

/*
 * Append counters for a CPU that has come online, and that the plan's events have been given: those
 * that are CPU-wide, and the others on each of @tids. After a failure, none has been added.
 */
int counters_add_cpu(struct counters *counters, struct cpu cpu, const struct pid_set *tids,
		     struct prec_error *err);

/* Close the counters from number @first on, and forget them. */
void counters_drop_from(struct counters *counters, size_t first);
void counters_deinit(struct counters *counters);

/*
 * Enable the counters added since the last call, once they have their rings. It leaves alone
 * those that the command's exec will enable and, while paused, all but the sideband's.
 */
int counters_start(struct counters *counters, struct prec_error *err);

/* For -D and --control. With either, the sideband has its own event, which keeps running. */
int counters_set_paused(struct counters *counters, bool paused, struct prec_error *err);

/* Disable everything, the sideband too, before the last drain and the final counts. */
void counters_stop(struct counters *counters);

/* Turn all of one event's counters on or off. */
void counters_switch_event(struct counters *counters, size_t event, bool enabled);

/* For a term `nr=N`: disable one event for good. */
void counters_stop_event(struct counters *counters, size_t event);

/* Turn a tracer off for a moment; and on again after that or a truncation, if it `is_on`. */
void counter_interrupt(const struct counter *counter);
void counter_restart(const struct counter *counter);

/* Have a tracer that is running publish its AUX ring's head. Its inherited copies do not. */
void counters_publish_trace(const struct counters *counters, size_t counter);

static inline const struct event *counters_event(const struct counters *counters, size_t counter)
{
	return &counters->plan->events.items[counters->items[counter].event];
}
