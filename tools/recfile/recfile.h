/* What recfile's commands share: the job in hand, and the loop over an input's recordings. */
#pragma once

#include "converter/symbols/modules/names.h"
#include "libformat/cli/options.h"
#include "libformat/cli/output.h"
#include "libformat/reader/reader.h"

struct recfile_job {
	/* From the command line. */
	const char *input, *output_path;
	struct sym_options symbols;
	struct cli_words debug_dirs;
	bool json, to_perf;

	struct prec_reader *reader;
	struct prec_recording *recording; /* The reader's current one, */
	unsigned number;		  /* counted from 1. */
	struct prec_buf text;		  /* For standard output. */
	struct output output;		  /* Open if the command writes a recording. */
	const struct copy_hooks *hooks;	  /* What adds to a copy; or NULL. */
	bool found_fault;		  /* The exit status is then 1, with no error. */
};

typedef int recfile_step(struct recfile_job *job, struct prec_error *err);

/* The commands. All but pack deal with the current recording alone. */
recfile_step info_recording, dump_recording, verify_recording, convert_recording, pack_input;

/* Call @step for each recording in turn, and print the `text` that it leaves. */
int each_recording(struct recfile_job *job, recfile_step *step, struct prec_error *err);

/* Warn of each of those in the current recording. */
void warn_of_flaws(const struct recfile_job *job);

/* Append the rest of a line, and end it. No control character of a recording reaches a terminal. */
PREC_PRINTF(2, 3) void put_line(struct prec_buf *out, const char *format, ...);

/* Append a time as seconds, with all nine decimals. */
void put_seconds(struct prec_buf *out, uint64_t ns);
