#include "tools/recfile/recfile.h"

#include "libformat/base/clock.h"
#include "libformat/base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int each_recording(struct recfile_job *job, recfile_step *step, struct prec_error *err)
{
	int more;

	do {
		job->recording = prec_reader_recording(job->reader);
		job->number++;
		progress_begin(job->input);
		if (step(job, err) || print_buf(&job->text, err))
			return -1;
	} while ((more = prec_reader_next_recording(job->reader, err)) > 0);
	return more;
}

void warn_of_flaws(const struct recfile_job *job)
{
	const struct prec_definitions *defs = &job->recording->defs;

	for (size_t i = 0; i < defs->problem_count; i++) {
		if (prec_problem_is(&defs->problems[i], PREC_FLAW))
			say_always("warning: %s is %s: %s", job->input, defs->problems[i].kind,
				   defs->problems[i].message);
	}
}

void put_line(struct prec_buf *out, const char *format, ...)
{
	va_list args;
	char *line;

	va_start(args, format);
	int length = vasprintf(&line, format, args);

	va_end(args);
	out->failed |= length < 0;
	if (length < 0)
		return;
	prec_text_printable(out, line, length);
	prec_buf_u8(out, '\n');
	free(line);
}

void put_seconds(struct prec_buf *out, uint64_t ns)
{
	prec_buf_printf(out, "%" PRIu64 ".%09" PRIu64, ns / SECOND, ns % SECOND);
}
