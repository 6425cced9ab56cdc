/*
 * Looks after a recording that grows under its name, where others can get at it. It is synced as it
 * grows, followed if it is moved, and made again if it is removed.
 */
#pragma once

#include <pthread.h>

#include "libformat/cli/output.h"

/* Zero it for each file. */
struct growing_file {
	struct path_text home; /* The name that it was given. */
	uint8_t start[32];     /* Its first bytes, which no other recording has. */
	bool copy_failed;

	uint64_t synced_at; /* On CLOCK_MONOTONIC; 0 before the first time. */
	pthread_t syncer;
	bool is_syncing;
	int fd, sync_error; /* The syncer's, while there is one. */
};

int growing_publish(struct growing_file *file, struct output *output, struct prec_error *err);

/* Call it after each flush. It does not wait for the disk. */
void growing_tend(struct growing_file *file, struct output *output);

/* Wait for a sync that is under way, as is needed before the output is closed. */
void growing_wait(struct growing_file *file);

/* When all is written: see that the file is whole and has a name, and make that its `target`. */
int growing_settle(struct growing_file *file, struct output *output, struct prec_error *err);
