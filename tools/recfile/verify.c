/* recfile verify: reads every record and attachment, and says what is wrong and where. */
#include "tools/recfile/console.h"
#include "tools/recfile/tally.h"

#include <inttypes.h>

/* Opening a container has checked its checksums; this shows that the bytes also decode. */
static int read_attachments(struct prec_recording *recording, struct prec_error *err)
{
	struct prec_buf piece = { 0 };
	int result = 0;

	for (size_t i = 0; i < recording->attachment_count && !result; i++) {
		const struct prec_attachment *attachment = &recording->attachments[i];

		for (size_t j = 0; j < attachment->piece_count && !result; j++) {
			piece.size = 0;
			result = prec_extent_read(recording, &attachment->pieces[j], &piece, err);
		}
		if (result && err->code == PREC_ERROR_MALFORMED)
			result =
				prec_recording_flaw(recording, err, PREC_DAMAGED, "%s", err->cause);
	}
	prec_buf_free(&piece);
	return result;
}

/* A perf.data has no checksums, so damage shows only as records or sections that make no sense. */
static bool is_fault(const struct prec_problem *problem)
{
	return is_flaw(problem) || prec_starts_with(problem->kind, "malformed") ||
	       strcmp(problem->kind, "unknown_event") == 0;
}

static void put_subject(struct prec_buf *out, const char *input, unsigned number)
{
	put_printable(out, input);
	if (number > 1)
		prec_buf_printf(out, " (recording %u)", number);
	prec_buf_text(out, ": ");
}

static void put_fault(struct prec_buf *out, const struct prec_problem *problem)
{
	if (is_flaw(problem))
		prec_buf_printf(out, "%s: ", problem->kind);
	else
		prec_buf_printf(out, "damaged: %" PRIu64 " x ", problem->count);
	if (problem->subject) {
		put_printable(out, problem->subject);
		prec_buf_text(out, ": ");
	}
	put_printable(out, problem->message);
	if (is_flaw(problem) && problem->count > 1)
		prec_buf_printf(out, " (and %" PRIu64 " more)", problem->count - 1);
	prec_buf_u8(out, '\n');
}

/* Returns whether the recording is sound. */
static bool put_verdict(struct prec_buf *out, const struct options *options, unsigned number,
			const struct prec_recording *recording, const struct tally *tally)
{
	bool any_fault = false;

	for (size_t i = 0; i < recording->defs.problem_count; i++) {
		if (!is_fault(&recording->defs.problems[i]))
			continue;
		any_fault = true;
		put_subject(out, options->input, number);
		put_fault(out, &recording->defs.problems[i]);
	}
	bool sound = !any_fault && recording->status == PREC_COMPLETE;

	if (any_fault || (sound && options->quiet))
		return sound;
	put_subject(out, options->input, number);
	prec_buf_printf(out, "%s: %" PRIu64 " records, %" PRIu64 " samples%s\n",
			prec_status_name(recording->status), tally->records, tally->samples,
			strcmp(recording->format, "rec") == 0
				? ""
				: " (perf.data has no checksums: only its structure was checked)");
	return sound;
}

int verify_run(const struct options *options, struct prec_reader *reader, struct prec_error *err)
{
	struct prec_buf out = { 0 };
	bool sound = true;
	int more = 1;

	for (unsigned number = 1; more > 0; number++) {
		struct prec_recording *recording = prec_reader_recording(reader);
		struct tally tally;

		more = -1;
		if (!tally_recording(reader, &tally, err) && !read_attachments(recording, err)) {
			sound &= put_verdict(&out, options, number, recording, &tally);
			if (!console_write(&out, err))
				more = prec_reader_next_recording(reader, err);
		}
		tally_free(&tally);
	}
	prec_buf_free(&out);
	return more < 0 ? -1 : !sound;
}
