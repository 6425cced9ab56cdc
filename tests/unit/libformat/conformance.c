/* libformat's reading of spec/conformance, whose README gives the form of a dump. */
#include "libformat/base/io.h"
#include "libformat/base/text.h"
#include "libformat/reader/reader.h"
#include "tests/unit/unit.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

static void put_text(struct prec_buf *out, const char *text)
{
	prec_buf_text(out, " \"");
	for (const uint8_t *at = (const uint8_t *)text; at && *at; at++)
		if (*at > ' ' && *at <= '~' && !strchr("%\"", *at))
			prec_buf_u8(out, *at);
		else
			prec_buf_printf(out, "%%%02x", *at);
	prec_buf_text(out, "\"");
}

static void put_hash(struct prec_buf *out, const void *data, size_t size)
{
	prec_buf_printf(out, " %016" PRIx64, (uint64_t)XXH3_64bits(data, size));
}

static int by_id(const void *a, const void *b)
{
	const struct prec_id *x = a, *y = b;

	return (x->id > y->id) - (x->id < y->id);
}

static int by_key(const void *a, const void *b)
{
	return strcmp(((const struct prec_fact *)a)->key, ((const struct prec_fact *)b)->key);
}

/* This sorts the ids and facts in place, so it comes after the records are read. */
static void put_definitions(struct prec_buf *out, struct prec_definitions *defs)
{
	struct prec_events *events = &defs->events;

	for (size_t i = 0; i < events->count; i++) {
		const struct prec_event *event = &events->items[i];

		prec_buf_printf(out, "event %zu %u %u", i, event->leader, event->flags);
		put_hash(out, event->stored_attr.data, event->stored_attr.size);
		put_text(out, event->name);
		prec_buf_text(out, "\n");
	}
	if (events->id_count)
		qsort(events->ids, events->id_count, sizeof(*events->ids), by_id);
	for (size_t i = 0; i < events->id_count; i++)
		prec_buf_printf(out, "id %" PRIu64 " %u %d %d\n", events->ids[i].id,
				events->ids[i].event, events->ids[i].cpu, events->ids[i].tid);
	if (defs->fact_count)
		qsort(defs->facts, defs->fact_count, sizeof(*defs->facts), by_key);
	for (size_t i = 0; i < defs->fact_count; i++) {
		prec_buf_text(out, "fact");
		put_text(out, defs->facts[i].key);
		put_text(out, defs->facts[i].value);
		prec_buf_text(out, "\n");
	}
	for (size_t i = 0; i < defs->binary_count; i++) {
		const struct prec_binary *binary = &defs->binaries[i];

		prec_buf_text(out, "binary");
		put_text(out, binary->path);
		prec_buf_text(out, " \"");
		prec_text_hex(out, binary->build_id.bytes, binary->build_id.size);
		prec_buf_printf(out, "\" %zu\n", binary->segment_count);
	}
}

static void put_attachments(struct prec_buf *out, const struct prec_recording *recording)
{
	for (size_t i = 0; i < recording->attachment_count; i++) {
		const struct prec_attachment *attachment = &recording->attachments[i];
		struct prec_buf contents = { 0 };
		struct prec_error err;

		ck_assert(!prec_attachment_read(recording, attachment, &contents, &err));
		prec_buf_printf(out, "attachment %u", attachment->info.kind);
		put_text(out, attachment->info.name);
		prec_buf_printf(out, " %zu", contents.size);
		put_hash(out, contents.data, contents.size);
		prec_buf_text(out, attachment->damaged ? " damaged\n" : " whole\n");
		prec_buf_free(&contents);
	}
}

static void put_trace(struct prec_buf *out, const struct prec_recording *recording)
{
	for (size_t i = 0; i < recording->trace_count; i++) {
		const struct prec_trace_head *head = &recording->trace[i].head;
		struct prec_buf bytes = { 0 };
		struct prec_error err;

		ck_assert(!prec_extent_read(recording, &recording->trace[i].extent, &bytes, &err));
		prec_buf_printf(out, "trace %u %d %d %u %" PRIu64 " %" PRIu64 " %" PRIu64 " %zu",
				head->stream, head->cpu, head->tid, head->flags, head->offset,
				head->time, head->reference, bytes.size);
		put_hash(out, bytes.data, bytes.size);
		prec_buf_text(out, "\n");
		prec_buf_free(&bytes);
	}
}

static void put_recording(struct prec_buf *out, struct prec_reader *reader)
{
	struct prec_recording *recording = prec_reader_recording(reader);
	const struct prec_record *record;
	struct prec_buf records = { 0 };
	struct prec_error err;
	int result;

	prec_reader_keep_unparsed(reader);
	while ((result = prec_reader_next(reader, &record, &err)) > 0) {
		if (record->type == PERF_RECORD_SAMPLE && record->parse_result == PREC_PARSED)
			prec_buf_printf(&records, "sample %d", record->event);
		else
			prec_buf_printf(&records, "record %u", record->type);
		prec_buf_printf(&records, " %zu %d", record->bytes.size, record->ring);
		put_hash(&records, record->bytes.data, record->bytes.size);
		prec_buf_text(&records, record->restated ? " restated\n" : "\n");
	}
	ck_assert_msg(result == 0, "%s", err.cause);
	prec_buf_text(out, "recording ");
	prec_text_hex(out, recording->uuid, sizeof(recording->uuid));
	prec_buf_printf(out, " %s %s\n", recording->defs.events.big_endian ? "big" : "little",
			prec_status_name(recording->status));
	put_definitions(out, &recording->defs);
	put_attachments(out, recording);
	put_trace(out, recording);
	prec_buf_put(out, records.data, records.size);
	prec_buf_free(&records);
}

static void put_file(struct prec_buf *out, const char *path, size_t threads)
{
	const struct prec_reader_opts opts = { .size = sizeof(opts), .threads = threads };
	struct prec_reader *reader = NULL;
	struct prec_error err;
	int result = prec_reader_open(path, &opts, &reader, &err) ? -1 : 1;

	for (; result > 0; result = prec_reader_next_recording(reader, &err))
		put_recording(out, reader);
	if (result < 0)
		prec_buf_printf(out, "refused %s\n",
				err.code == PREC_ERROR_TOO_NEW ? "newer"
				: err.code == PREC_ERROR_LIMIT ? "limit"
							       : "unreadable");
	prec_reader_destroy(reader);
}

TEST_LOOP(each_file_gives_its_dump, 2)
{
	glob_t files;

	ck_assert_msg(!glob("spec/conformance/*.rec", 0, NULL, &files), "run from the top folder");
	for (size_t i = 0; i < files.gl_pathc; i++) {
		struct prec_buf dump = { 0 }, expected = { 0 };
		char *path = files.gl_pathv[i];

		put_file(&dump, path, 2 * (size_t)_i);
		snprintf(strrchr(path, '.'), sizeof(".txt"), ".txt");
		ck_assert(!prec_read_file(path, SIZE_MAX, &expected));
		ck_assert_msg(strcmp(prec_buf_cstr(&dump), prec_buf_cstr(&expected)) == 0,
			      "%s is not:\n%.1500s", path, prec_buf_cstr(&dump));
		prec_buf_free(&dump);
		prec_buf_free(&expected);
	}
	globfree(&files);
}
