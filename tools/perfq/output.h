/*
 * Where a result goes: stdout, or a private file that appears under its name only when whole.
 * The file that had the name is kept as NAME.old. Devices and pipes are written in place.
 */
#pragma once

#include <stdio.h>

#include "tools/perfq/error.h"

struct output {
	FILE *file; /* Write here; output_commit() notices any write that failed. */
	const char *path;
	char *temporary; /* The name that it has until then; NULL when written in place. */
	bool unnamed;	 /* It has none yet, so that nothing is left if the program is killed. */
};

/* Never let an output replace the file at @path. Opening a scope calls this. */
void output_protect(const char *path);

/* @path is borrowed; NULL and "-" are stdout. Open the inputs first, so that they are protected. */
int output_open(struct output *output, const char *path, struct error *err);

/* Flush, sync and give the file its name. The output is closed whether or not this succeeds. */
int output_commit(struct output *output, struct error *err);

/* Close and leave no trace. Does nothing to an output that is zeroed or committed. */
void output_discard(struct output *output);
