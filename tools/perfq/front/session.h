/* `perfq run` and `perfq live`, which begin with rec. */
#pragma once

#include "recorder/options/options.h"
#include "tools/perfq/input/child.h"
#include "tools/perfq/query/options.h"

/* The command line, divided. Each list of words begins with a program's name, and ends in NULL. */
struct session_line {
	struct cli_words rec_words, own_words;
	struct rec_options rec;
	struct perfq_options report;
	bool names_output;
};

/* These give the exit status, or -1. */
int run_session(struct session_line *line, struct prec_error *err);
int live_session(struct session_line *line, struct prec_error *err);
