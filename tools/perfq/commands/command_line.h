/* The command line: one table of options, which also gives the help. */
#pragma once

#include "tools/perfq/commands/catalog.h"

/*
 * Fill in @options. They have no command if the help or the version was printed. Call
 * options_free() whether or not this succeeds.
 */
int options_parse(int argc, char **argv, struct perfq_options *options, struct prec_error *err);
void options_free(struct perfq_options *options);
