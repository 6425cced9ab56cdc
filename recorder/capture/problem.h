/* Problems that the store's thread meets, which go straight into the recording. */
#pragma once

#include "libformat/cli/values.h"
#include "libformat/container/writer.h"

/* Say it, and keep it in the recording. */
PREC_PRINTF(5, 6)
int say_problem(struct prec_writer *writer, struct prec_error *err, const char *kind,
		const char *subject, const char *format, ...);
