/* rec's messages on standard error. Each is one line, safe for a terminal, from any thread. */
#pragma once

#include <stdbool.h>

#include "libformat/base/error.h"

/* Call it before there is a second thread. Errors are printed even when quiet. */
void say_set_quiet(bool quiet);

PREC_PRINTF(1, 2) void say(const char *format, ...);
void say_error(const struct prec_error *err);

struct prec_writer;

/* Say it, and keep it in the recording as a problem. */
PREC_PRINTF(5, 6)
int say_problem(struct prec_writer *writer, struct prec_error *err, const char *kind,
		const char *subject, const char *format, ...);

/* A size as people read it, such as "1.5 MiB". */
struct size_text {
	char text[24];
};

struct size_text size_text(uint64_t bytes);
