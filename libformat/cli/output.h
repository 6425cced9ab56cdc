/*
 * An output file that appears under its name all at once, private (0600), with the previous one
 * kept as NAME.old. Until then it has no name, or a temporary one beside its own. A symbolic link
 * is followed and stays. It replaces none of the files that protect.h names.
 *
 * "-", and a name that is a FIFO, a device or a link to a descriptor, are written in place.
 */
#pragma once

#include "libformat/cli/message.h"
#include "libformat/cli/path.h"
#include "libformat/cli/protect.h"

#include <stdio.h>

enum output_flags {
	/* Give it a temporary name even where the file system can do without. */
	OUTPUT_NAMED = 1 << 0,
	/* Refuse a terminal, and the place where messages go. */
	OUTPUT_RECORDING = 1 << 1,
	/* Refuse what would be written in place. */
	OUTPUT_DATABASE = 1 << 2,
	/* Write through `file`, whose failed writes output_commit() notices. */
	OUTPUT_STDIO = 1 << 3,
	/* Others write to standard error too, whom -q does not silence. */
	OUTPUT_BESIDE_COMMAND = 1 << 4,
};

struct output {
	int fd;
	FILE *file;
	unsigned flags;
	char *path;		    /* As the user gave it, for messages. */
	struct path_text target;    /* Where that leads. */
	struct path_text temp_path; /* Empty unless it has a temporary name now. */
	bool in_place, is_published;
};

/* For an output that a program is to read: silence say() if its notes would get into it. */
void output_keep_notes_out(const char *path);

/* Find `target` and `in_place`, and refuse what cannot be an output. A NULL @path is stdout. */
int output_locate(struct output *out, const char *path, unsigned flags, struct prec_error *err);

/* After that, make the file to be written. */
int output_create(struct output *out, struct prec_error *err);

/* Both. After a failure it is closed. */
int output_open(struct output *out, const char *path, unsigned flags, struct prec_error *err);

/*
 * Give the file its name now, and keep it open: for a file that is of use while it grows. Another
 * output that wants the name meanwhile moves it to NAME.1, where none replaces it.
 */
int output_publish(struct output *out, struct prec_error *err);

/*
 * Save a file that has been removed: go on in a copy of it, which has a temporary name beside
 * `target`. The descriptor keeps its number.
 */
int output_recreate(struct output *out, struct prec_error *err);

/* Say that the file has been moved from its temporary name to its own. */
void output_forget_temp_path(struct output *out);

/* Sync the file, publish it if that is still to do, and sync its folder. */
int output_commit(struct output *out, struct prec_error *err);

/* Always the last call. Removes a file that was not published. Accepts a zeroed struct. */
void output_close(struct output *out);
