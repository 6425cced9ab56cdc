/*
 * An output file that appears under its name all at once, private (0600), with the previous one
 * kept as NAME.old. Until then it has no name, or a temporary one beside its own. It never replaces
 * an input.
 *
 * "-", and a name that is a FIFO, a device or a link to a standard stream, are written in place.
 */
#pragma once

#include "libformat/cli/message.h"

#include <stdio.h>

enum output_flags {
	/* Give it a temporary name even where the file system can do without. */
	OUTPUT_NAMED = 1 << 0,
	/* Refuse a terminal. */
	OUTPUT_RECORDING = 1 << 1,
	/* Refuse what would be written in place. */
	OUTPUT_DATABASE = 1 << 2,
	/* Write through `file`, whose failed writes output_commit() notices. */
	OUTPUT_STDIO = 1 << 3,
};

struct output {
	int fd;
	FILE *file;
	char *path;
	char *temp_path; /* NULL unless it has a temporary name now. */
	bool in_place, is_published;
};

/* Let no output replace or change the file or perf.data directory at @path ("-": stdin). */
int output_protect(const char *path, struct prec_error *err);

/* A NULL @path is standard output. */
int output_open(struct output *out, const char *path, unsigned flags, struct prec_error *err);

/* Give the file its name now, and keep it open: for a file that is of use while it grows. */
int output_publish(struct output *out, struct prec_error *err);

/* Sync the file, publish it if that is still to do, and sync its folder. */
int output_commit(struct output *out, struct prec_error *err);

/* Always the last call. Removes a file that was not published. Accepts a zeroed struct. */
void output_close(struct output *out);
