#include "tools/recfile/recfile.h"

#include "libformat/base/text.h"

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

void put_printable(struct prec_buf *out, const char *text)
{
	prec_text_printable(out, text, strlen(text));
}
