/* perf2sql's command line. */
#pragma once

#include "converter/symbols/symbols.h"

enum {
	EXIT_USAGE = 2,
	MAX_JOBS = 256,
};

/* The strings are those of argv. */
struct options {
	const char **inputs, **labels, **debug_dirs;
	size_t input_count, label_count;
	const char *output;
	struct sym_options symbols;
	unsigned jobs;
	bool append, strict, quiet, plain_inserts;
};

/* Returns -1 to go on; else the exit status, having printed help or an error. */
int options_parse(struct options *options, int argc, char **argv);

/* Call it whatever options_parse() returned. */
void options_free(struct options *options);
