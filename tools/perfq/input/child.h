/*
 * Runs the toolkit's other programs. While any is running, a signal that would end perfq is passed
 * on to it and noted, so that perfq outlives it and can clean up.
 */
#pragma once

#include <sys/types.h>

#include "libformat/cli/message.h"
#include "libformat/cli/options.h"

/* As rec has it, where the other statuses are the command's. */
#define EXIT_OWN_FAILURE 125

struct child {
	pid_t pid;  /* 0 once it has ended. */
	int status; /* Then, as a shell gives it. */
};

/* The last such signal; or 0. */
extern int child_interruption;

/* As fork(), for a part of perfq that is to be such a child. `pid` is 0 in that. */
int child_fork(struct child *child, struct prec_error *err);

/* Start "rec" or "perf2sql", as @first begins, with both lists. It is ended if perfq is killed. */
int child_start(struct child *child, struct cli_words first, struct cli_words rest,
		struct prec_error *err);

/* Whether it has ended, which it waits for up to @ms, or without limit if that is negative. */
bool child_wait(struct child *child, int ms);

/* Die of the signal that was noted, if any was. */
void child_heed_interruption(void);
