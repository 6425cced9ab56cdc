/*
 * The command that rec runs. It is forked first and held on a socket, so that its events can be
 * opened before it executes anything. If rec fails or dies before releasing it, it never runs.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "libformat/base/error.h"

enum {
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127,
};

struct workload {
	const char *name;
	pid_t pid;   /* 0: there is no command. */
	int channel; /* -1 once it is released. */
	bool ended, not_executed;
	int status; /* As wait() gives it, once it has ended. */
	struct rusage usage;
	struct rlimit descriptors; /* As rec had it when it first started the command. */
};

/*
 * @workload is zeroed, or has ended. The command starts with the signal @mask, and with all else as
 * rec has it now. With @spare_stdout its standard output goes to standard error.
 */
int workload_hold(struct workload *workload, char **command, const sigset_t *mask,
		  bool spare_stdout, struct prec_error *err);

/* Returns once the command has been executed. If it could not be, it has also ended. */
int workload_release(struct workload *workload, struct prec_error *err);

/* Make a command that is still held exit without running. */
void workload_cancel(struct workload *workload);

/* Whether there is a command and it has not ended. Collects its status if it has. */
bool workload_is_running(struct workload *workload);
void workload_signal(struct workload *workload, int signal);

/* What a shell would report for the ended command. */
int workload_exit_code(const struct workload *workload);
