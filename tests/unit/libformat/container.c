/* What is written is read back: records, their order, definitions and attachments. */
#include "libformat/base/io.h"
#include "tests/unit/libformat/drafts.h"
#include "tests/unit/libformat/random_records.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct prec_error err;
static const struct prec_writer_opts usual;
static const struct prec_reader_opts plainly;

/* Add a random sample of event @event, and keep its spelling. */
static void add_random(struct prec_writer *writer, size_t event, uint64_t time, uint64_t *seed,
		       char **spelling)
{
	const struct prec_events *events = &prec_writer_definitions(writer)->events;
	struct prec_buf record = { .big_endian = events->big_endian };
	struct sample_storage storage;
	struct prec_sample sample = random_sample(&events->items[event].attr, &storage, seed);

	sample.identifier = event + 1;
	sample.time = time;
	ck_assert(prec_sample_write(&sample, 0, &record));
	*spelling = spell_sample(&sample);
	ASSERT_OK(prec_writer_add_records(writer, (int32_t)event, record.data, record.size, &err));
	prec_buf_free(&record);
}

TEST_LOOP(any_samples_are_read_as_written, 60)
{
	uint64_t seed = _i;
	const struct prec_writer_opts opts = { .big_endian = _i % 4 == 3,
					       .block_bytes = _i % 2 ? 5000 : 0 };
	struct memory_file file = memory_file_create("", 0);
	struct prec_writer *writer;
	const size_t events = 3;
	char *written[90];

	ASSERT_OK(prec_writer_create(&opts, &writer, &err));
	for (uint32_t i = 0; i < events; i++) {
		struct prec_event event = { .attr = random_attr(&seed) };

		event.attr.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME;
		event.attr.sample_id_all = true;
		ASSERT_OK(prec_writer_add_event(writer, &event, &err));
		ASSERT_OK(prec_writer_add_id(writer, (struct prec_id){ i + 1, i, -1, -1 }, &err));
	}
	ASSERT_OK(prec_writer_begin(writer, file.fd, "file", &err));
	for (size_t i = 0; i < PREC_COUNT_OF(written); i++) {
		prec_writer_set_effort(writer, random_below(&seed, PREC_EFFORT_NONE + 1));
		add_random(writer, i % events, 1000 + i, &seed, &written[i]);
	}
	ASSERT_OK(prec_writer_end(writer, PREC_COMPLETE, &err));
	ck_assert_uint_eq(prec_writer_bytes(writer), lseek(file.fd, 0, SEEK_END));
	prec_writer_destroy(writer);

	struct prec_reader *reader = open_reader(&file, plainly);

	for (size_t i = 0; i < PREC_COUNT_OF(written); i++) {
		const struct prec_record *record = next_record(reader);
		char *read = spell_sample(&record->sample);

		ck_assert_str_eq(read, written[i]);
		ck_assert_int_eq(record->event, i % events);
		ck_assert_int_eq(record->ring, i % events);
		free(read);
		free(written[i]);
	}
	ck_assert_ptr_null(next_record(reader));
	ck_assert_int_eq(prec_reader_status(reader), PREC_COMPLETE);
	prec_reader_destroy(reader);
}

/* In memory or on disk, with threads or without. An ip is the sample's place in the file. */
TEST_LOOP(records_come_by_time_and_then_as_stored, 8)
{
	struct draft draft = draft_begin((struct prec_writer_opts){ .block_bytes = 9000 }, 0);
	const uint64_t total = 20000, spread = _i & 4 ? total : 300;
	uint64_t seed = _i, count = 0, sum = 0, time = 0, ip = 0;

	for (uint64_t i = 1; i <= total; i++)
		draft_sample(&draft, (int32_t)(i / 50 % 4), 1 + i / 4 + random_below(&seed, spread),
			     i);
	const struct memory_file file = draft_end(&draft);
	struct prec_reader *reader =
		open_reader(&file, (struct prec_reader_opts){ .threads = _i & 1 ? 3 : 0,
							      .sort_bytes = _i & 2 ? 100000 : 0 });

	for (const struct prec_record *record; (record = next_record(reader)); count++) {
		const struct prec_sample *sample = &record->sample;

		if (sample->time < time || (sample->time == time && sample->ip <= ip))
			ck_abort_msg("sample %lu is out of order", (unsigned long)sample->ip);
		time = sample->time;
		sum += ip = sample->ip;
	}
	ck_assert_uint_eq(count, total);
	ck_assert_uint_eq(sum, total * (total + 1) / 2);
	/* Blocks that overlap little never need the disk. */
	ck_assert_int_eq(prec_reader_recording(reader)->spool >= 0, (_i & 6) == 6);
	ck_assert(prec_reader_progress(reader) == 1);
	prec_reader_destroy(reader);
}

/* In memory or on disk, with threads or without. */
TEST_LOOP(held_records_keep_their_bytes, 4)
{
	enum {
		TOTAL = 10000,
		HELD = 500
	};
	struct draft draft = draft_begin((struct prec_writer_opts){ .block_bytes = 9000 }, 0);
	struct {
		const uint8_t *bytes;
		uint64_t ip;
	} held[HELD];
	uint64_t seed = _i;
	bool was_held = false;

	for (uint64_t i = 1; i <= TOTAL; i++)
		draft_sample(&draft, 0, i + random_below(&seed, TOTAL / 2), i);
	const struct memory_file file = draft_end(&draft);
	struct prec_reader *reader =
		open_reader(&file, (struct prec_reader_opts){ .threads = _i & 1 ? 3 : 0,
							      .sort_bytes = _i & 2 ? 50000 : 0 });
	const struct prec_recording *recording = prec_reader_recording(reader);

	prec_reader_hold(reader);
	for (size_t i = 0; i < TOTAL + HELD; i++) {
		const struct prec_record *record = next_record(reader);
		struct prec_record again;

		was_held |= prec_reader_held_bytes(reader) > 0;
		if (i >= HELD) {
			prec_record_parse(&recording->defs.events, held[i % HELD].bytes, &again);
			ck_assert_uint_eq(again.sample.ip, held[i % HELD].ip);
		}
		if (i % HELD == 0)
			prec_reader_release(reader);
		if (record) {
			held[i % HELD].bytes = record->bytes.data;
			held[i % HELD].ip = record->sample.ip;
		}
	}
	ck_assert_int_eq(recording->spool >= 0, _i >= 2);
	ck_assert(was_held);
	prec_reader_release(reader);
	ck_assert_uint_eq(prec_reader_held_bytes(reader), 0);
	prec_reader_destroy(reader);
}

TEST(a_reader_with_threads_can_be_left_early)
{
	struct draft draft = draft_begin((struct prec_writer_opts){ .block_bytes = 1000 }, 0);

	for (uint64_t i = 1; i < 2000; i++)
		draft_sample(&draft, 0, i, i);
	const struct memory_file file = draft_end(&draft);
	struct prec_reader *reader = open_reader(&file, (struct prec_reader_opts){ .threads = 2 });

	ck_assert_uint_eq(next_record(reader)->sample.ip, 1);
	prec_reader_destroy(reader);
}

TEST(definitions_are_read_as_written)
{
	struct draft draft = draft_begin(usual, 0);
	struct prec_segment segment = { 1, 2, 3, 4, 5 };
	const struct prec_binary binary = { "/bin/\xff",	   1,	     2, 3, 4,
					    { 2, { 0xab, 0xcd } }, 5,	     6, 7, 8,
					    PREC_BINARY_KERNEL,	   &segment, 1 };
	const struct prec_event event = { .attr = draft.attr,
					  .name = "late",
					  .pmu = "pmu",
					  .group_name = "group",
					  .cgroup = "/cgroup",
					  .unit = "Joules",
					  .tracepoint = "a:b",
					  .format = "format",
					  .filter = "x > 1",
					  .scale = 0.25,
					  .leader = 2,
					  .flags = PREC_EVENT_PER_PKG };

	ASSERT_OK(prec_writer_add_event(draft.writer, &event, &err));
	ASSERT_OK(prec_writer_add_id(draft.writer, (struct prec_id){ 9, 1, 3, 77 }, &err));
	ASSERT_OK(prec_writer_set_number(draft.writer, "end_ns", 1, &err));
	draft_flush(&draft, 0);
	ASSERT_OK(prec_writer_set_number(draft.writer, "end_ns", UINT64_MAX, &err));
	for (uint64_t i = 1; i <= 2; i++) {
		ASSERT_OK(prec_writer_add_binary(draft.writer, &binary, &err));
		ASSERT_OK(prec_writer_set_problem(
			draft.writer, &(struct prec_problem){ "kind", NULL, "message", i }, &err));
	}
	const struct memory_file file = draft_end(&draft);
	struct prec_reader *reader = open_reader(&file, plainly);
	const struct prec_definitions *defs = &prec_reader_recording(reader)->defs;
	const struct prec_event *e = &defs->events.items[1];
	const struct prec_binary *b = defs->binaries;
	char text[200];

	snprintf(text, sizeof(text), "%s %s %s %s %s %s %s %s %g %u %u", e->name, e->pmu,
		 e->group_name, e->cgroup, e->unit, e->tracepoint, e->format, e->filter, e->scale,
		 e->leader, e->flags);
	ck_assert_str_eq(text, "late pmu group /cgroup Joules a:b format x > 1 0.25 2 1");
	ck_assert_int_eq(prec_events_find_id(&defs->events, 9)->tid, 77);
	ck_assert_str_eq(prec_reader_fact(reader, "end_ns"), "18446744073709551615");
	ck_assert_uint_eq(defs->binary_count, 1);
	ck_assert_str_eq(b->path, binary.path);
	ck_assert(prec_build_id_matches(&b->build_id, &binary.build_id));
	ck_assert(b->major == 1 && b->minor == 2 && b->inode == 3 && b->generation == 4 &&
		  b->file_size == 5 && b->mtime_ns == 6 && b->digest == 7 && b->machine == 8 &&
		  b->flags == PREC_BINARY_KERNEL && b->segment_count == 1);
	ck_assert(b->segments->offset == 1 && b->segments->address == 2 &&
		  b->segments->file_size == 3 && b->segments->memory_size == 4 &&
		  b->segments->flags == 5);
	ck_assert(defs->problem_count == 1 && defs->problems->count == 2);
	prec_reader_destroy(reader);
}

/* Zeros would pass the limit on expansion, were their blocks not padded. */
TEST_LOOP(attachments_of_any_size_are_read_as_written, 4)
{
	const size_t size = (size_t[]){ 0, 1, 3 << 20, 20 << 20 }[_i];
	const struct prec_attachment_info info = { .kind = PREC_ATTACHMENT_ELF,
						   .name = "x",
						   .pid = 5 };
	struct draft draft = draft_begin(usual, 0);
	struct prec_buf contents = { 0 }, read = { 0 };
	uint64_t seed = 0;
	uint32_t number;

	prec_buf_zeros(&contents, size);
	for (size_t i = 0; _i < 3 && i < size; i += 3)
		contents.data[i] = unit_random(&seed);
	ASSERT_OK(prec_writer_attach(draft.writer, &info, &number, &err));
	ASSERT_OK(prec_writer_append(draft.writer, number, contents.data, size, &err));
	draft_sample(&draft, 0, 1, 1);
	ASSERT_OK(prec_writer_append(draft.writer, number, "more", 4, &err));
	prec_buf_text(&contents, "more");

	const struct memory_file file = draft_end(&draft);
	struct prec_reader *reader = open_reader(&file, plainly);
	const struct prec_recording *recording = prec_reader_recording(reader);

	ck_assert_uint_eq(recording->attachment_count, 1);
	ck_assert(recording->attachments->info.pid == 5 && !recording->attachments->damaged);
	ASSERT_OK(prec_attachment_read(recording, recording->attachments, &read, &err));
	ck_assert(read.size == contents.size && memcmp(read.data, contents.data, read.size) == 0);
	prec_buf_free(&read);
	prec_buf_free(&contents);
	prec_reader_destroy(reader);
}

TEST(a_long_index_is_written_in_parts)
{
	struct draft draft = draft_begin((struct prec_writer_opts){ .block_bytes = 1 }, 0);
	uint64_t count = 0;

	prec_writer_set_effort(draft.writer, PREC_EFFORT_NONE);
	for (uint64_t i = 1; i <= 50000; i++)
		draft_sample(&draft, 0, i, i);
	const struct memory_file file = draft_end(&draft);
	struct prec_reader *reader = open_reader(&file, plainly);

	while (next_record(reader))
		count++;
	ck_assert_uint_eq(count, 50000);
	ck_assert_uint_gt(prec_reader_recording(reader)->blocks[PREC_BLOCK_INDEX].count, 1);
	ck_assert_int_eq(prec_reader_status(reader), PREC_COMPLETE);
	prec_reader_destroy(reader);
}

TEST(concatenated_recordings_come_through_a_pipe)
{
	struct draft draft = draft_begin(usual, 0);
	struct memory_file pipe_end;
	int ends[2];

	ck_assert(!pipe(ends));
	for (uint64_t ip = 1; ip <= 2; ip++) {
		draft_sample(&draft, 0, 10 - ip, ip);
		const struct memory_file file = ip == 1 ? draft_rotate(&draft) : draft_end(&draft);
		struct prec_buf bytes = memory_file_contents(&file);

		ck_assert(!prec_write_all(ends[1], bytes.data, bytes.size));
		prec_buf_free(&bytes);
	}
	close(ends[1]);
	snprintf(pipe_end.path, sizeof(pipe_end.path), "/proc/self/fd/%d", ends[0]);
	struct prec_reader *reader = open_reader(&pipe_end, plainly);

	for (uint64_t ip = 1; ip <= 2; ip++) {
		ck_assert_uint_eq(next_record(reader)->sample.ip, ip);
		ck_assert_ptr_null(next_record(reader));
		ck_assert_int_eq(prec_reader_status(reader), PREC_COMPLETE);
		ck_assert_int_eq(prec_reader_next_recording(reader, &err), ip == 1);
	}
	prec_reader_destroy(reader);
}

TEST(a_writer_says_why_it_refuses)
{
	struct draft draft = draft_begin(usual, 0);
	struct prec_buf text = { 0 };
	int full = open("/dev/full", O_WRONLY);

	draft_sample(&draft, 0, 1, 1);
	for (size_t size = 1; size < draft.record.size; size += 10) {
		ck_assert(prec_writer_add_records(draft.writer, 0, draft.record.data, size, &err));
		ck_assert_str_eq(err.cause, "a record to be written is cut");
	}
	prec_buf_printf(&text, "%*s", PREC_MAX_TEXT_BYTES + 1, "");
	ck_assert(prec_writer_set_fact(draft.writer, prec_buf_cstr(&text), "value", &err));
	ck_assert_int_eq(err.code, PREC_ERROR_LIMIT);
	ASSERT_OK(prec_writer_end(draft.writer, PREC_COMPLETE, &err));
	ck_assert(prec_writer_end(draft.writer, PREC_COMPLETE, &err));
	ck_assert_int_eq(err.code, PREC_ERROR_ARGUMENT);
	ck_assert(prec_writer_begin(draft.writer, full, "disk", &err));
	ck_assert(err.os_errno == ENOSPC && strstr(err.cause, "disk"));
	prec_writer_destroy(draft.writer);
	prec_buf_free(&draft.record);
	prec_buf_free(&text);
}
