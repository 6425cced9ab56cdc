/* rec's command line, as the shared parser and the help take it. */
#pragma once

#include "recorder/options/options.h"

/* `perf record` and `perf stat` give some letters different meanings, and so does rec. */
enum {
	WHEN_SAMPLING = 1,
	WHEN_COUNTING = 2,
};

extern const struct cli_program rec_program;
extern const struct cli_refusal rec_refusals[];
