/* Reading perf.data in all its forms and dialects. spec/perf-data.md says what becomes of what. */
#pragma once

#include "libformat/recording/recording.h"

/* Whether an input that starts with these bytes is a perf.data. Eight are enough. */
bool prec_perfdata_recognize(const uint8_t *first_bytes, size_t size);

/*
 * Fill in an empty @recording from @fd, a regular file or a directory, which must stay open as
 * long as the recording. A cut or damaged input fails only if not even its events can be read.
 * In a file it lies from @start to *@next, which is at most @limit.
 */
int prec_perfdata_survey(struct prec_recording *recording, int fd, uint64_t start, uint64_t limit,
			 uint64_t *next, struct prec_error *err);
