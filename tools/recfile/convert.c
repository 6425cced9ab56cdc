/* recfile convert. */
#include "libformat/perfdata/export.h"
#include "tools/recfile/copy.h"

#include <inttypes.h>

static void note_skipped(const struct prec_recording *recording)
{
	for (size_t i = 0; i < recording->defs.problem_count; i++) {
		const struct prec_problem *problem = &recording->defs.problems[i];

		if (prec_problem_is(problem, PREC_OMITS))
			say("left out: %s (%" PRIu64 "): %s",
			    problem->subject ? problem->subject : problem->kind, problem->count,
			    problem->message);
	}
}

static void note_omitted(const struct prec_export_omissions *omitted)
{
	if (omitted->records)
		say("left out: %" PRIu64 " records that would be too large for perf",
		    omitted->records);
	if (omitted->attachments)
		say("perf.data has no place for the stored symbols, binaries and JIT files: "
		    "perf will look for its own");
	if (omitted->trace)
		say("left out: the hardware trace, which perf cannot read without the "
		    "description of its tracer");
	if (omitted->pauses)
		say("perf does not know of pauses: there a wait or a call may seem to span one");
	if (omitted->counts_merged)
		say("the counts of the CPUs and threads were added up");
	if (omitted->interpreted)
		say("perf.data has no place for Python frames: its stacks are the native ones");
	if (omitted->hits)
		say("perf.data has no spans, paths or command lines: there they are plain samples");
}

static int export_records(struct prec_reader *reader, struct prec_export *export,
			  struct prec_error *err)
{
	const struct prec_record *record;
	int more;

	while ((more = prec_reader_next(reader, &record, err)) > 0) {
		if (prec_export_add(export, record, err))
			return -1;
		progress_update(prec_reader_progress(reader));
	}
	return more;
}

static int write_perf(struct recfile_job *job, struct prec_error *err)
{
	const struct output *output = &job->output;
	struct prec_export_omissions omitted;
	struct prec_export *export;

	if (job->number > 1) {
		prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
			       "%s holds several recordings, and a perf.data can hold only one",
			       job->input);
		return advise(err, "convert the files that it was joined from");
	}
	/* Only a file of our own making is sure to allow going back to its header. */
	if (prec_export_create(job->recording, output->fd, output->path, output->in_place, &export,
			       err))
		return -1;
	bool failed = export_records(job->reader, export, err) ||
		      prec_export_finish(export, &omitted, err);

	prec_export_destroy(export);
	if (failed)
		return -1;
	warn_of_flaws(job);
	note_skipped(job->recording);
	note_omitted(&omitted);
	return 0;
}

int convert_recording(struct recfile_job *job, struct prec_error *err)
{
	if (job->to_perf)
		return write_perf(job, err);
	/* A container loses nothing in a copy. */
	if (!job->recording->is_container)
		note_skipped(job->recording);
	return copy_recording(job, err);
}
