/*
 * All that perf2sql says on standard error while it works: progress on a terminal, and warnings,
 * which are kept until the end so that they are the last thing on the screen. Text from a
 * recording is made printable first.
 */
#pragma once

#include "libformat/base/buf.h"

/* To begin, zero it and set `quiet`. */
struct report {
	bool quiet;
	struct prec_buf warnings;
	size_t warning_count;

	bool shows_progress, has_drawn;
	char subject[64];
	double started, next_draw;
};

/* Begin to time a recording. */
void report_begin(struct report *report, const char *path);

/* @done is from 0 to 1. Nothing is drawn in the first half second. */
void report_progress(struct report *report, double done, uint64_t samples);

/* @about, which may be NULL, names the recording. False if memory ran out. */
bool report_warning(struct report *report, const char *about, const char *message);

/* Print the warnings, and then @summary. */
void report_success(struct report *report, const char *summary);
void report_failure(struct report *report, const struct prec_error *err);
void report_free(struct report *report);
