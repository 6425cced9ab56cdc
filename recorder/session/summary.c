/* The line with which rec ends: trace, samples, losses, size, and the command to run next. */
#include <inttypes.h>

#include "libformat/cli/values.h"
#include "recorder/session/session.h"

static void add_destination(struct prec_buf *line, const struct store_thread *store, bool advises)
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
	if (advises)
		prec_buf_printf(line, "; next: perf2sql %s",
				path_for_shell(files->finished.text).text);
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void add_contents(struct prec_buf *line, const struct rec_session *s)
{
	const struct store_totals *totals = &s->store.totals;
	bool has_tracer = event_list_tracer(&s->plan->events);

	if (has_tracer)
		prec_buf_printf(line, "%s of trace, %" PRIu64 " truncation%s, ",
				size_text(totals->trace_bytes).text, totals->truncations,
				plural(totals->truncations));
	if (totals->samples || !has_tracer)
		prec_buf_printf(line, "%" PRIu64 " sample%s, ", totals->samples,
				plural(totals->samples));
	prec_buf_printf(line, "%" PRIu64 " lost, ", totals->lost);
}

void session_summarize(const struct rec_session *s)
{
	const struct store_totals *totals = &s->store.totals;
	struct prec_buf line = { 0 };

	/* With -x, all that rec prints is for a program to read. */
	if (s->options->separator)
		return;
	if (event_list_tracer(&s->plan->events) && !totals->trace_bytes)
		say("the tracer wrote nothing: the target did not run in what it traces, or another program had the PMU");
	if (!event_list_tracer(&s->plan->events) && !s->options->stat && !totals->samples)
		session_explain_no_samples(s);
	if (!s->options->stat)
		add_contents(&line, s);
	prec_buf_text(&line, size_text(totals->bytes).text);
	add_destination(&line, &s->store, !s->options->serves_perfq);
	if (prec_buf_cstr(&line))
		say("%s", (const char *)line.data);
	prec_buf_free(&line);
}
