/* recfile convert. */
#include "libformat/perfdata/export.h"
#include "tools/recfile/console.h"
#include "tools/recfile/copy.h"
#include "tools/recfile/destination.h"

#include <inttypes.h>

/* The kinds of problem that count things which the output lacks. */
static bool counts_omissions(const struct prec_problem *problem)
{
	static const char *const prefixes[] = { "unknown_", "malformed_", "skipped_", "aux_trace" };

	for (size_t i = 0; i < PREC_COUNT_OF(prefixes); i++) {
		if (prec_starts_with(problem->kind, prefixes[i]))
			return true;
	}
	return false;
}

static void note_omissions(const struct prec_recording *recording)
{
	for (size_t i = 0; i < recording->defs.problem_count; i++) {
		const struct prec_problem *problem = &recording->defs.problems[i];

		if (counts_omissions(problem))
			console_note("left out: %s (%" PRIu64 "): %s",
				     problem->subject ? problem->subject : problem->kind,
				     problem->count, problem->message);
	}
}

static void note_losses(const struct prec_export_losses *losses)
{
	if (losses->records)
		console_note("left out: %" PRIu64 " records that would be too large for perf",
			     losses->records);
	if (losses->attachments)
		console_note(
			"perf.data has no place for the stored symbols, binaries and JIT files: "
			"perf will look for its own");
	if (losses->pauses)
		console_note("perf.data cannot mark pauses: a wait or a call may seem to span one");
	if (losses->counts_merged)
		console_note("the counts of the CPUs and threads were added up");
}

static int export_records(struct prec_reader *reader, struct prec_export *export,
			  struct prec_error *err)
{
	const struct prec_record *record;
	int more;

	while ((more = prec_reader_next(reader, &record, err)) > 0) {
		if (prec_export_add(export, record, err))
			return -1;
		console_progress(prec_reader_progress(reader));
	}
	return more;
}

static int write_perf(const struct options *options, struct prec_reader *reader,
		      const struct prec_output *output, struct prec_error *err)
{
	const struct prec_recording *recording = prec_reader_recording(reader);
	struct prec_export_losses losses;
	struct prec_export *export;

	/* Only a file of our own making is sure to allow going back to its header. */
	if (prec_export_create(recording, output->fd, output->path, !output->temp_path, &export,
			       err))
		return -1;
	bool failed =
		export_records(reader, export, err) || prec_export_finish(export, &losses, err);

	prec_export_destroy(export);
	if (failed)
		return -1;
	console_warn_of_flaws(options->input, recording);
	note_omissions(recording);
	note_losses(&losses);

	int more = prec_reader_next_recording(reader, err);

	if (more <= 0)
		return more;
	prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
		       "%s holds several recordings, and a perf.data can hold only one",
		       options->input);
	prec_error_remedy(err, "convert the files that it was joined from");
	return -1;
}

static int write_rec(const struct options *options, struct prec_reader *reader,
		     const struct prec_output *output, struct prec_error *err)
{
	/* A container loses nothing in a copy. */
	if (strcmp(prec_reader_recording(reader)->format, "rec") != 0)
		note_omissions(prec_reader_recording(reader));
	return copy_recordings(options, reader, output, NULL, err);
}

int convert_run(const struct options *options, struct prec_reader *reader, struct prec_error *err)
{
	return destination_write(options, reader,
				 options->to == TARGET_PERF ? write_perf : write_rec, err);
}
