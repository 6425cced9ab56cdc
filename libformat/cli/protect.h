/*
 * The files that no output may replace: this program's inputs, any program or library, since any
 * may be read for its names, and any database of ours, unless the output is one too.
 */
#pragma once

#include "libformat/base/error.h"

#include <stdbool.h>

/* Count the file or perf.data directory at @path ("-": stdin; NULL: none) among the inputs. */
int protect_input(const char *path, struct prec_error *err);

/* Fail if a new file at @target, which the user calls @name, would cost one of those. */
int protect_check_name(const char *name, const char *target, bool is_database,
		       struct prec_error *err);

/* Fail if the file that is open at @fd is an input. */
int protect_check_descriptor(const char *name, int fd, struct prec_error *err);

bool file_is_database(const char *path);

/* Advise another output, after an error. Gives -1. */
int advise_other_output(struct prec_error *err);
