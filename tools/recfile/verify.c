/* recfile verify: reads every record, attachment and trace, and says what is wrong and where. */
#include "libformat/base/text.h"
#include "tools/recfile/tally.h"

#include <inttypes.h>

/* Opening a container has checked its checksums; this shows that the bytes also decode. */
static int read_piece(struct prec_recording *recording, const struct prec_extent *piece,
		      struct prec_buf *room, struct prec_error *err)
{
	room->size = 0;
	if (!prec_extent_read(recording, piece, room, err))
		return 0;
	if (err->code != PREC_ERROR_MALFORMED)
		return -1;
	return prec_recording_flaw(recording, err, PREC_DAMAGED, "%s", err->cause);
}

static int read_pieces(struct prec_recording *recording, struct prec_error *err)
{
	struct prec_buf room = { 0 };
	int result = 0;

	for (size_t i = 0; i < recording->attachment_count; i++) {
		const struct prec_attachment *attachment = &recording->attachments[i];

		for (size_t j = 0; j < attachment->piece_count && !result; j++)
			result = read_piece(recording, &attachment->pieces[j], &room, err);
	}
	for (size_t i = 0; i < recording->trace_count && !result; i++)
		result = read_piece(recording, &recording->trace[i].extent, &room, err);
	prec_buf_free(&room);
	return result;
}

static void put_subject(struct recfile_job *job)
{
	prec_text_printable(&job->text, job->input, strlen(job->input));
	if (job->number > 1)
		prec_buf_printf(&job->text, " (recording %u)", job->number);
	prec_buf_text(&job->text, ": ");
}

static void put_fault(struct prec_buf *out, const struct prec_problem *problem)
{
	const char *subject = problem->subject ? problem->subject : "";
	const char *colon = *subject ? ": " : "";

	if (!prec_problem_is(problem, PREC_FLAW))
		put_line(out, "damaged: %" PRIu64 " x %s%s%s", problem->count, subject, colon,
			 problem->message);
	else
		put_line(out, "%s: %s%s%s", problem->kind, subject, colon, problem->message);
}

/* Returns whether the recording is sound. */
static bool put_verdict(struct recfile_job *job, const struct recording_tally *tally)
{
	const struct prec_recording *recording = job->recording;
	struct prec_buf *out = &job->text;
	bool any_fault = false;

	for (size_t i = 0; i < recording->defs.problem_count; i++) {
		if (!prec_problem_is(&recording->defs.problems[i], PREC_FAULT))
			continue;
		any_fault = true;
		put_subject(job);
		put_fault(out, &recording->defs.problems[i]);
	}
	bool sound = !any_fault && recording->status == PREC_COMPLETE;

	if (any_fault || (sound && say_is_quiet))
		return sound;
	put_subject(job);
	prec_buf_printf(out, "%s: %" PRIu64 " records, %" PRIu64 " samples%s\n",
			prec_status_name(recording->status), tally->records, tally->samples,
			recording->is_container
				? ""
				: " (perf.data has no checksums: only its structure was checked)");
	return sound;
}

int verify_recording(struct recfile_job *job, struct prec_error *err)
{
	struct recording_tally tally;
	bool failed = tally_recording(job->reader, &tally, err) || read_pieces(job->recording, err);

	if (!failed)
		job->found_fault |= !put_verdict(job, &tally);
	tally_free(&tally);
	return failed ? -1 : 0;
}
