/* recfile dump: a line for each record and piece of trace, in time order, as text or JSON. */
#include "tools/recfile/fields.h"
#include "tools/recfile/recfile.h"

enum {
	FLUSH_BYTES = 64 << 10,
};

static const char *const parse_errors[] = {
	[PREC_UNKNOWN_TYPE] = "unknown_type",
	[PREC_UNKNOWN_EVENT] = "unknown_event",
	[PREC_MALFORMED] = "malformed",
};

static void visit_text(const struct prec_visitor *visitor, const char *name, const char *text)
{
	prec_visit_bytes(visitor, PREC_VALUE_TEXT, name, prec_bytes_of(text));
}

static void visit_parsed(const struct prec_visitor *visitor, const struct prec_events *events,
			 const struct prec_record *record)
{
	bool is_count = record->type == PREC_RECORD_COUNT;

	if (record->type == PERF_RECORD_SAMPLE || is_count) {
		const char *name = events->items[record->event].name;

		if (name)
			visit_text(visitor, "event_name", name);
	}
	/* A count has this field of its own. */
	if (record->event >= 0 && !is_count)
		prec_visit(visitor, PREC_VALUE_UNSIGNED, "event", record->event);
	prec_record_visit(record, visitor);
}

static void begin_line(struct field_printer *printer, const char *type, uint64_t time)
{
	if (printer->json) {
		prec_buf_u8(printer->out, '{');
		visit_text(&(struct prec_visitor){ field_print, printer }, "type", type);
	} else {
		put_seconds(printer->out, time);
		prec_buf_u8(printer->out, ' ');
		prec_buf_text(printer->out, type);
	}
}

static void put_piece(struct prec_buf *out, bool json, const struct prec_trace_head *head,
		      struct prec_bytes bytes)
{
	struct field_printer printer = { .out = out, .json = json, .follows_value = !json };
	const struct prec_visitor visitor = { field_print, &printer };

	begin_line(&printer, "AUXTRACE", head->time);
	prec_visit(&visitor, PREC_VALUE_UNSIGNED, "time", head->time);
	prec_visit(&visitor, PREC_VALUE_UNSIGNED, "stream", head->stream);
	prec_visit(&visitor, PREC_VALUE_SIGNED, "cpu", head->cpu);
	prec_visit(&visitor, PREC_VALUE_SIGNED, "tid", head->tid);
	prec_visit(&visitor, PREC_VALUE_HEX, "flags", head->flags);
	prec_visit(&visitor, PREC_VALUE_HEX, "reference", head->reference);
	prec_visit(&visitor, PREC_VALUE_HEX, "offset", head->offset);
	prec_visit(&visitor, PREC_VALUE_UNSIGNED, "size", bytes.size);
	prec_visit_bytes(&visitor, PREC_VALUE_BYTES, "bytes", bytes);
	prec_buf_text(out, json ? "}\n" : "\n");
}

/* Print the pieces from number *next on that were read before @time. */
static int print_trace(struct recfile_job *job, size_t *next, uint64_t time, struct prec_error *err)
{
	const struct prec_recording *recording = job->recording;

	for (; *next < recording->trace_count; ++*next) {
		const struct prec_trace_piece *piece = &recording->trace[*next];
		struct prec_buf bytes = { 0 };

		if (piece->head.time >= time && time != UINT64_MAX)
			break;
		int result = prec_extent_read(recording, &piece->extent, &bytes, err);

		if (!result)
			put_piece(&job->text, job->json, &piece->head, prec_buf_bytes(&bytes));
		prec_buf_free(&bytes);
		if (result || print_buf(&job->text, err))
			return -1;
	}
	return 0;
}

static void put_record(struct prec_buf *out, bool json, const struct prec_events *events,
		       const struct prec_record *record)
{
	struct field_printer printer = { .out = out, .json = json, .follows_value = !json };
	const struct prec_visitor visitor = { field_print, &printer };
	const char *known_type = prec_record_type_name(record->type);

	begin_line(&printer, known_type ? known_type : "UNKNOWN", record->time);
	prec_visit(&visitor, PREC_VALUE_HEX, "misc", record->misc);
	if (record->restated)
		prec_visit(&visitor, PREC_VALUE_UNSIGNED, "restated", 1);
	if (record->parse_result == PREC_PARSED) {
		visit_parsed(&visitor, events, record);
	} else {
		prec_visit(&visitor, PREC_VALUE_UNSIGNED, "type_number", record->type);
		visit_text(&visitor, "error", parse_errors[record->parse_result]);
		prec_visit_bytes(&visitor, PREC_VALUE_BYTES, "bytes", record->bytes);
	}
	prec_buf_text(out, json ? "}\n" : "\n");
}

int dump_recording(struct recfile_job *job, struct prec_error *err)
{
	const struct prec_record *record;
	size_t next_piece = 0;
	int more;

	prec_reader_keep_unparsed(job->reader);
	if (job->number > 1)
		prec_buf_text(&job->text,
			      job->json ? "{\"type\":\"NEXT_RECORDING\"}\n" : "NEXT_RECORDING\n");
	while ((more = prec_reader_next(job->reader, &record, err)) > 0) {
		if (print_trace(job, &next_piece, record->time, err))
			return -1;
		put_record(&job->text, job->json, &job->recording->defs.events, record);
		if (job->text.size >= FLUSH_BYTES && print_buf(&job->text, err))
			return -1;
	}
	if (more < 0 || print_trace(job, &next_piece, UINT64_MAX, err) ||
	    print_buf(&job->text, err))
		return -1;
	warn_of_flaws(job);
	return 0;
}
