/*
 * Where recordings go, and under which names.
 *
 * A recording grows under the name given with -o. When there are several, each finished one is
 * renamed to NAME.TIMESTAMP. A pipe or a device gets them one after another.
 */
#pragma once

#include "recorder/options/options.h"
#include "recorder/output/growing.h"

struct output_files {
	const char *path;
	uint64_t max_kept; /* 0: no limit. */
	unsigned output_flags;
	struct output output; /* Has no path between files. */
	struct growing_file growing;
	struct path_text stem; /* Where `path` leads. */
	uint64_t last_stamp;   /* Hundredths of a second since 1970. */
	uint64_t *stamps;      /* Of the files that count towards `max_kept`, oldest first. */
	size_t stamp_count, stamp_capacity;
	struct path_text finished; /* The name of the last file that was finished. */
};

/* Create the first file, which has no name yet: a failure so far leaves the previous output. */
int files_init(struct output_files *files, const struct rec_options *options,
	       struct prec_error *err);
void files_deinit(struct output_files *files);

/* Make sure that `output` is open. */
int files_open(struct output_files *files, struct prec_error *err);

/* Let the open file take its name, and grow under it. */
int files_publish(struct output_files *files, struct prec_error *err);

/* Remove an open file that has no name yet. */
void files_discard(struct output_files *files);

/* Sync and close the file, under a name with a timestamp if @stamped. */
int files_finish(struct output_files *files, bool stamped, struct prec_error *err);
