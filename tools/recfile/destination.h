/* The file that convert and pack write. A fatal signal takes its temporary file away too. */
#pragma once

#include "libformat/base/output.h"
#include "tools/recfile/recfile.h"

/* Writes every recording of the input to the open output. */
typedef int destination_writer(const struct options *options, struct prec_reader *reader,
			       const struct prec_output *output, struct prec_error *err);

/* Open the output, call @fill, and give the file its name if that succeeds. */
int destination_write(const struct options *options, struct prec_reader *reader,
		      destination_writer *fill, struct prec_error *err);
