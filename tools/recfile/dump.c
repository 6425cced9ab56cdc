/* recfile dump: a line for each record, in time order, as text or JSON. */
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

static void put_record(struct prec_buf *out, bool json, const struct prec_events *events,
		       const struct prec_record *record)
{
	struct field_printer printer = { .out = out, .json = json, .follows_value = !json };
	const struct prec_visitor visitor = { field_print, &printer };
	const char *known_type = prec_record_type_name(record->type);
	const char *type = known_type ? known_type : "UNKNOWN";

	if (json) {
		prec_buf_u8(out, '{');
		visit_text(&visitor, "type", type);
	} else {
		put_seconds(out, record->time);
		prec_buf_u8(out, ' ');
		prec_buf_text(out, type);
	}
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
	int more;

	prec_reader_keep_unparsed(job->reader);
	if (job->number > 1)
		prec_buf_text(&job->text,
			      job->json ? "{\"type\":\"NEXT_RECORDING\"}\n" : "NEXT_RECORDING\n");
	while ((more = prec_reader_next(job->reader, &record, err)) > 0) {
		put_record(&job->text, job->json, &job->recording->defs.events, record);
		if (job->text.size >= FLUSH_BYTES && print_buf(&job->text, err))
			return -1;
	}
	if (more < 0 || print_buf(&job->text, err))
		return -1;
	warn_of_flaws(job);
	return 0;
}
