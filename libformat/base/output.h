/*
 * An output file that appears under its name all at once, private (0600), with the previous one
 * kept as NAME.old. Until then it is a temporary file beside that name.
 *
 * "-", and a name that is a FIFO or a device, are written in place.
 */
#pragma once

#include "libformat/base/error.h"

#include <stdbool.h>

struct prec_output {
	int fd;
	char *path;
	char *temp_path; /* For a signal handler to unlink. NULL if in place or published. */
};

int prec_output_open(struct prec_output *out, const char *path, struct prec_error *err);

/* Give the file its name now, and keep it open: for a file that is of use while it grows. */
int prec_output_publish(struct prec_output *out, struct prec_error *err);

/* Sync the file, publish it if that is still to do, and sync its folder. */
int prec_output_commit(struct prec_output *out, struct prec_error *err);

/* Always the last call. Removes a file that was not published. Accepts a zeroed struct. */
void prec_output_close(struct prec_output *out);

/* Fail if publishing @output would replace @input ("-": stdin), as NAME or as NAME.old. */
int prec_output_check_input(const char *output, const char *input, struct prec_error *err);
