/* What recfile's commands share: the options, messages, and the loop over an input. */
#pragma once

#include "libformat/reader/reader.h"

enum target_format {
	TARGET_NONE,
	TARGET_REC,
	TARGET_PERF,
};

struct options {
	const struct command *command;
	const char *input;
	const char *output;
	enum target_format to;
	const char *symfs;
	const char **debug_dirs;
	size_t debug_dir_count;
	bool json, quiet, help, version;
};

/* Each returns the exit status, or -1 with @err filled in. */
int info_run(const struct options *options, struct prec_reader *reader, struct prec_error *err);
int dump_run(const struct options *options, struct prec_reader *reader, struct prec_error *err);
int verify_run(const struct options *options, struct prec_reader *reader, struct prec_error *err);
int convert_run(const struct options *options, struct prec_reader *reader, struct prec_error *err);
int pack_run(const struct options *options, struct prec_reader *reader, struct prec_error *err);

/* Whether a problem is one that makes a recording truncated or damaged. */
static inline bool is_flaw(const struct prec_problem *problem)
{
	return strcmp(problem->kind, prec_status_name(PREC_TRUNCATED)) == 0 ||
	       strcmp(problem->kind, prec_status_name(PREC_DAMAGED)) == 0;
}
