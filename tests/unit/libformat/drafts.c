#include "tests/unit/libformat/drafts.h"

#include "libformat/base/io.h"

#include <stdio.h>
#include <sys/mman.h>

static struct prec_error err;

struct memory_file memory_file_create(const void *data, size_t size)
{
	struct memory_file file = { .fd = memfd_create("draft", MFD_CLOEXEC) };

	ck_assert(file.fd >= 0 && !prec_write_all(file.fd, data, size));
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

struct prec_buf memory_file_contents(const struct memory_file *file)
{
	struct prec_buf contents = { 0 };

	ck_assert(!prec_read_file(file->path, SIZE_MAX, &contents));
	return contents;
}

static void begin_file(struct draft *draft)
{
	draft->file = memory_file_create("", 0);
	ASSERT_OK(prec_writer_begin(draft->writer, draft->file.fd, "draft", &err));
}

struct draft draft_begin(struct prec_writer_opts opts, uint64_t extra_fields)
{
	struct draft draft = {
		.attr = { .size = PERF_ATTR_SIZE_VER5,
			  .sample_id_all = true,
			  .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
					 PERF_SAMPLE_TIME | extra_fields },
		.record = { .big_endian = opts.big_endian },
	};

	ASSERT_OK(prec_writer_create(&opts, &draft.writer, &err));
	ASSERT_OK(prec_writer_add_event(
		draft.writer, &(struct prec_event){ .attr = draft.attr, .name = "cycles" }, &err));
	ASSERT_OK(prec_writer_add_id(draft.writer, (struct prec_id){ 1, 0, -1, -1 }, &err));
	begin_file(&draft);
	return draft;
}

struct memory_file draft_rotate(struct draft *draft)
{
	struct memory_file file = draft->file;

	ASSERT_OK(prec_writer_end(draft->writer, PREC_COMPLETE, &err));
	begin_file(draft);
	return file;
}

struct memory_file draft_end(struct draft *draft)
{
	ASSERT_OK(prec_writer_end(draft->writer, PREC_COMPLETE, &err));
	prec_writer_destroy(draft->writer);
	prec_buf_free(&draft->record);
	return draft->file;
}

static void add_record(struct draft *draft, int32_t ring)
{
	/* Check logs each assertion that passes, which would take most of the time. */
	if (prec_writer_add_records(draft->writer, ring, draft->record.data, draft->record.size,
				    &err))
		ck_abort_msg("%s", err.cause);
}

void draft_sample(struct draft *draft, int32_t ring, uint64_t time, uint64_t ip)
{
	const uint64_t chain[] = { PERF_CONTEXT_USER, ip, 0x400 };
	const struct prec_sample sample = {
		.fields = draft->attr.sample_type,
		.identifier = 1,
		.ip = ip,
		.pid = 7,
		.tid = 8,
		.time = time,
		.callchain = { (const uint8_t *)chain, PREC_COUNT_OF(chain), PREC_HOST_BIG_ENDIAN },
	};

	draft->record.size = 0;
	prec_sample_write(&sample, PERF_RECORD_MISC_USER, &draft->record);
	add_record(draft, ring);
}

void draft_sideband(struct draft *draft, uint64_t time, uint32_t type, uint16_t misc,
		    struct prec_sideband body)
{
	const struct prec_sample trailer = { .identifier = 1, .time = time };

	draft->record.size = 0;
	ck_assert(prec_sideband_write(type, misc, &body, &draft->attr, &trailer, &draft->record));
	add_record(draft, 0);
}

void draft_flush(struct draft *draft, uint64_t watermark)
{
	ASSERT_OK(prec_writer_advance(draft->writer, watermark, &err));
	ASSERT_OK(prec_writer_flush(draft->writer, &err));
}

struct prec_reader *open_reader(const struct memory_file *file, struct prec_reader_opts opts)
{
	struct prec_reader *reader;

	opts.size = sizeof(opts);
	ASSERT_OK(prec_reader_open(file->path, &opts, &reader, &err));
	return reader;
}

const struct prec_record *next_record(struct prec_reader *reader)
{
	const struct prec_record *record;
	int result = prec_reader_next(reader, &record, &err);

	if (result < 0)
		ck_abort_msg("%s", err.cause);
	return result ? record : NULL;
}
