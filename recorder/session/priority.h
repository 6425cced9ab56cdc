/* How the thread that drains the rings is scheduled. */
#pragma once

#include "libformat/base/error.h"

/*
 * Have the calling thread run soon after a ring wakes it: at SCHED_FIFO's @realtime priority, if
 * that is not 0. Call it once the command and the store's thread exist, or they would inherit it.
 */
int priority_raise(int realtime, struct prec_error *err);
