/* The line with which rec ends: samples, losses, size, and the command to run next. */
#include <inttypes.h>

#include "libformat/cli/values.h"
#include "recorder/session/session.h"

static void add_destination(struct prec_buf *line, const struct store_thread *store)
{
	const struct output_files *files = &store->files;

	if (files->output.in_place) {
		prec_buf_text(line, " written");
		return;
	}
	if (store->totals.files > 1)
		prec_buf_printf(line, " in %" PRIu64 " files", store->totals.files);
	else
		prec_buf_printf(line, " in %s", files->finished.text);
	prec_buf_printf(line, "; next: perf2sql %s", path_for_shell(files->finished.text).text);
}

void session_summarize(const struct rec_session *s)
{
	const struct store_totals *totals = &s->store.totals;
	struct prec_buf line = { 0 };

	/* With -x, all that rec prints is for a program to read. */
	if (s->options->separator)
		return;
	if (!s->options->stat)
		prec_buf_printf(&line, "%" PRIu64 " sample%s, %" PRIu64 " lost, ", totals->samples,
				totals->samples == 1 ? "" : "s", totals->lost);
	prec_buf_text(&line, size_text(totals->bytes).text);
	add_destination(&line, &s->store);
	if (prec_buf_cstr(&line))
		say("%s", (const char *)line.data);
	prec_buf_free(&line);
}
