/* The running tasks that -p, -t and -u name. */
#pragma once

#include "recorder/options/options.h"
#include "recorder/system/proc.h"

struct target_tasks {
	const struct rec_options *options;
	uid_t user;
	struct pid_set processes; /* Those that `threads` belong to. */
	struct pid_set threads;	  /* As last listed, sorted. */
};

/* List them for the first time. One that does not exist is an error. */
int targets_init(struct target_tasks *targets, const struct rec_options *options,
		 struct prec_error *err);
void targets_deinit(struct target_tasks *targets);

/* List them again, and append to @new_threads the threads that were not there last time. */
int targets_refresh(struct target_tasks *targets, struct pid_set *new_threads,
		    struct prec_error *err);

/* Whether any of those listed has not exited. */
bool targets_are_alive(const struct target_tasks *targets);

/* False only if none of those listed has a child now. */
bool targets_may_have_children(const struct target_tasks *targets);

/* The CPU time that the processes have used so far. False unless all can still be asked. */
bool targets_cpu_time(const struct target_tasks *targets, bool with_children, uint64_t *user_ns,
		      uint64_t *system_ns);
