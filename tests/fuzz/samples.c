/*
 * Samples and sideband records: parsing, synthesizing and the column encoding; and tracepoint
 * formats, by which a sample's raw bytes are read.
 *
 * Input: a byte whose lowest bit selects big-endian, an attr, a tracepoint format with its NUL,
 * and records.
 */
#include "converter/details/tracepoints/trace_format.h"
#include "libformat/container/block.h"
#include "libformat/container/columns.h"
#include "libformat/record/names.h"
#include "libformat/record/record.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

/* Append all that a record says to a buffer, but for what is not stored again. */
static void spell(void *context, const struct prec_value *value)
{
	if (value->name && !strcmp(value->name, "unparsed"))
		return;
	prec_buf_u8(context, value->kind);
	prec_buf_u64(context, value->number);
	prec_buf_put(context, value->bytes.data, value->bytes.size);
}

static void require_same(const struct prec_events *events, const struct prec_record *record,
			 const uint8_t *other_bytes)
{
	struct prec_buf a = { 0 }, b = { 0 };
	struct prec_record other;

	REQUIRE(prec_record_parse(events, other_bytes, &other) == PREC_PARSED);
	prec_record_visit(record, &(struct prec_visitor){ spell, &a });
	prec_record_visit(&other, &(struct prec_visitor){ spell, &b });
	REQUIRE(a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size)));
	prec_buf_free(&a);
	prec_buf_free(&b);
}

static void check_synthesis(const struct prec_events *events, const struct prec_record *record)
{
	struct prec_buf again = { .big_endian = events->big_endian };

	if (record->type == PERF_RECORD_SAMPLE) {
		REQUIRE(prec_sample_write(&record->sample, record->misc, &again));
		REQUIRE(again.size == prec_sample_size(&record->sample));
		require_same(events, record, again.data);
	} else if (prec_sideband_write(record->type, record->misc, &record->sideband,
				       prec_events_trailer_attr(events, record->event),
				       &record->sample, &again)) {
		require_same(events, record, again.data);
	}
	prec_buf_free(&again);
}

static void read_fields(const struct trace_format *format, struct prec_bytes payload)
{
	struct prec_buf json = { 0 };

	for (size_t i = 0; i < format->count; i++) {
		const struct trace_field *field = &format->fields[i];
		struct value value = trace_field_value(field, payload);
		const uint8_t *data = value.data;

		if (value.type != VALUE_BYTES && value.type != VALUE_BLOB)
			continue;
		REQUIRE(data >= payload.data && data + value.size <= payload.data + payload.size);
		if (field->type == TRACE_ARRAY)
			trace_array_json(field, value, &json);
	}
	trace_has_undeclared_data(format, payload);
	prec_buf_free(&json);
}

static void check_record(const struct prec_events *events, const struct trace_format *format,
			 struct prec_bytes bytes)
{
	uint8_t *exact = fuzz_copy(bytes.data, bytes.size);
	struct prec_record record;
	uint64_t words[8];

	prec_events_time(events, prec_events_owner(events, exact), exact, words);
	if (prec_record_parse(events, exact, &record) == PREC_PARSED) {
		check_synthesis(events, &record);
		prec_record_callchain(&record, words, PREC_COUNT_OF(words));
		prec_record_number(&record, "time", words);
		prec_record_text(&record, "filename");
		if (format && record.sample.fields & PERF_SAMPLE_RAW)
			read_fields(format, record.sample.raw);
	}
	free(exact);
}

static bool next_record(struct prec_cursor *in, struct prec_bytes *ret)
{
	if (prec_cursor_left(in) < PREC_HEADER_BYTES)
		return false;
	struct prec_cursor peek = *in;
	size_t size =
		prec_header_load(prec_cursor_take(&peek, PREC_HEADER_BYTES), in->big_endian).size;

	*ret = prec_cursor_bytes(in, size);
	return size >= PREC_HEADER_BYTES && !in->failed;
}

static size_t encode(const struct prec_events *events, struct prec_cursor in, struct prec_buf *body)
{
	struct prec_encoder *encoder = prec_encoder_create();
	const struct prec_bytes *pieces;
	struct prec_bytes record;
	size_t size = PREC_RUN_HEADER_BYTES;

	prec_encoder_run(encoder, 0);
	while (next_record(&in, &record)) {
		bool is_sample = prec_header_load(record.data, false).type == PERF_RECORD_SAMPLE;

		prec_encoder_add(encoder, record.data, 0, is_sample ? &events->items[0].attr : NULL,
				 (struct prec_frame_registers){ .sp = 7, .ip = 8, .fp = 6 });
		size += record.size;
	}
	for (size_t i = 0, count = prec_encoder_finish(encoder, &pieces); i < count; i++)
		prec_buf_put(body, pieces[i].data, pieces[i].size);
	prec_encoder_destroy(encoder);
	return size;
}

/* Only the unused end of a stack copy may come back different. */
static void check_columns(const struct prec_events *events, struct prec_cursor in)
{
	struct prec_buf body = { 0 };
	size_t size = encode(events, in, &body);
	uint8_t *plain = malloc(size), *at = plain + PREC_RUN_HEADER_BYTES;
	struct prec_record record;
	struct prec_bytes bytes;
	struct prec_error err;

	REQUIRE(!prec_columns_decode((struct prec_bytes){ body.data, body.size }, plain, size,
				     &err));
	for (; next_record(&in, &bytes); at += bytes.size) {
		if (!memcmp(at, bytes.data, bytes.size))
			continue;
		REQUIRE(prec_record_parse(events, bytes.data, &record) == PREC_PARSED);
		REQUIRE(record.sample.fields & PERF_SAMPLE_STACK_USER);
		require_same(events, &record, at);
	}
	free(plain);
	prec_buf_free(&body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct prec_cursor in = prec_cursor_over(data, size, size && data[0] & 1);
	struct prec_events events = { .big_endian = prec_cursor_u8(&in) & 1 };
	struct prec_event event = { .stored_attr = prec_cursor_bytes(&in, PREC_ATTR_KNOWN_BYTES) };
	const char *text = prec_cursor_cstr(&in);
	char name[PREC_EVENT_NAME_SIZE];
	struct trace_format format;
	struct prec_bytes record;
	struct prec_error err;

	if (!in.failed && !prec_events_set(&events, 0, &event, &err)) {
		int usable = trace_format_init(&format, text, events.big_endian, 8, &err);

		REQUIRE(usable >= 0);
		prec_event_name(&events.items[0].attr, NULL, name, sizeof(name));
		if (!events.big_endian)
			check_columns(&events, in);
		while (next_record(&in, &record))
			check_record(&events, usable ? &format : NULL, record);
		trace_format_deinit(&format);
	}
	prec_events_free(&events);
	return 0;
}
