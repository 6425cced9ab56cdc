/* recfile's command line. */
#pragma once

#include "tools/recfile/recfile.h"

struct command {
	const char *name;
	int (*run)(const struct options *options, struct prec_reader *reader,
		   struct prec_error *err);
	bool writes_recording;
};

extern const char options_help[];

/* A mistake of the user's is PREC_ERROR_ARGUMENT. Call options_free() whatever the result. */
int options_parse(int argc, char **argv, struct options *ret, struct prec_error *err);
void options_free(struct options *options);
