/* Results go to stdout and messages to stderr. No control character of a recording reaches either.
 */
#pragma once

#include "tools/recfile/recfile.h"

void console_init(bool quiet);

/* Write @out to stdout, and empty it. */
int console_write(struct prec_buf *out, struct prec_error *err);

void console_error(const struct prec_error *err);

/* A line that -q silences. */
PREC_PRINTF(1, 2) void console_note(const char *format, ...);

/* Warn, despite -q, of each way in which the recording is cut or damaged. */
void console_warn_of_flaws(const char *input, const struct prec_recording *recording);

/* On a terminal, show the share that is done. Cheap enough to call for each record. */
void console_progress(double share);

/* Append text from a recording. */
void put_printable(struct prec_buf *out, const char *text);
