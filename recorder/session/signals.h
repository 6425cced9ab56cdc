/* Signals arrive through a descriptor, in the one loop that waits for everything. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "libformat/base/error.h"

struct signal_fd {
	int fd;
	sigset_t original_mask; /* For the command. */
};

/* Call it before there is a second thread. A write then fails where it would have killed. */
int signal_fd_init(struct signal_fd *signals, struct prec_error *err);

/* The next signal, or 0. *from_terminal: the whole foreground process group has had it. */
int signal_fd_next(const struct signal_fd *signals, bool *from_terminal);

static inline bool signal_means_stop(int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}
