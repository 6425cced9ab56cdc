/* The running tasks that -p, -t and -u name, and those that descend from the processes of -p. */
#pragma once

#include "recorder/options/options.h"
#include "recorder/system/proc.h"

struct target_tasks {
	const struct rec_options *options;
	uid_t user;
	struct pid_set processes;   /* Those that `threads` belong to. */
	struct pid_set threads;	    /* As last listed, sorted. */
	struct pid_set named;	    /* Those of `processes` that -p or -u names. */
	struct pid_set descendants; /* Those that descend from the ones of -p, sorted. */
	struct pid_set forbidden;   /* Descendants that are left out, as rec may not watch them. */
};

/* List them for the first time. One that does not exist is an error. */
int targets_init(struct target_tasks *targets, const struct rec_options *options,
		 struct prec_error *err);
void targets_deinit(struct target_tasks *targets);

/* List them again, and append to @new_threads the threads that were not there last time. */
int targets_refresh(struct target_tasks *targets, struct pid_set *new_threads,
		    struct prec_error *err);

/* Whether any of those named has not exited. */
bool targets_are_alive(const struct target_tasks *targets);

/* False only if every child that those listed have now is listed too. */
bool targets_may_miss_children(const struct target_tasks *targets);

/*
 * The CPU time that the processes have used so far. False unless all can still be asked; but
 * @with_children, the time of a descendant that has gone is in that of its parent.
 */
bool targets_cpu_time(const struct target_tasks *targets, bool with_children, uint64_t *user_ns,
		      uint64_t *system_ns);
