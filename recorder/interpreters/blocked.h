/* Walks a thread that is blocked, from outside. Its frames stay as they are until it wakes. */
#pragma once

#include <sys/types.h>

#include "recorder/bpf/programs/walk.h"

/*
 * Set the state's `image` and `spare` first. The walk is empty if the thread may not be read.
 * Returns whether another walk would tell more.
 */
bool blocked_walk(struct walk_state *state, pid_t tid);
