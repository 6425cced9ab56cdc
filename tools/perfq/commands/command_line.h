/* The command line: one table of options, which also gives the help. */
#pragma once

#include "tools/perfq/commands/catalog.h"

extern const struct cli_program perfq_program;

/*
 * Fill in @options. They have no command if the help or the version was printed. Call
 * command_line_free() whether or not this succeeds.
 */
int command_line_parse(int argc, char **argv, struct perfq_options *options,
		       struct prec_error *err);
void command_line_free(struct perfq_options *options);

/* Run their command. */
int command_line_run(const struct perfq_options *options, struct prec_error *err);
