/* perf2sql's command line. */
#pragma once

#include "converter/ids/conversion.h"
#include "converter/traces/stream/itrace.h"
#include "libformat/cli/options.h"

/* The strings are those of argv. */
struct convert_options {
	struct cli_words inputs, labels, debug_dirs, dropped;
	const char *output;
	struct sym_options symbols;
	struct itrace_options itrace;
	unsigned jobs;
	enum instructions_kept instructions;
	bool append, replace, strict, raw_chains, plain_inserts;
};

/* Returns 1 if it has printed the help or the version, and there is no more to do. */
int options_parse(struct convert_options *options, int argc, char **argv, struct prec_error *err);

/* Call it whatever options_parse() returned. */
void options_free(struct convert_options *options);
