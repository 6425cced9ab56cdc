/* Signals arrive through a descriptor, in the one loop that waits for everything. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "libformat/base/error.h"

struct signals {
	int fd;
	sigset_t original_mask; /* For the command. */
};

/* Call it before there is a second thread. A write then fails where it would have killed. */
int signals_init(struct signals *signals, struct prec_error *err);

/* The next signal, or 0. *from_terminal: the whole foreground process group has had it. */
int signals_next(const struct signals *signals, bool *from_terminal);

static inline bool signal_means_stop(int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}
