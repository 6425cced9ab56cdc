/* The reader, both writers and recfile's commands, on a recording of either format. */
#include "libformat/binary/elf_file.h"
#include "libformat/perfdata/export.h"
#include "tests/fuzz/fuzz.h"
#include "tools/recfile/copy.h"

#include <stdlib.h>
#include <unistd.h>

/* What a copy must keep. */
struct contents {
	bool readable;
	uint64_t samples, sum;
};

static void check_error(const struct prec_error *err)
{
	REQUIRE(*err->cause && err->code != PREC_ERROR_MEMORY);
}

static void read_attachments(const struct prec_recording *recording)
{
	for (size_t i = 0; i < recording->attachment_count; i++) {
		struct prec_binary binary = { 0 };
		struct prec_buf bytes = { 0 };
		struct prec_error err;

		if (prec_attachment_read(recording, &recording->attachments[i], &bytes, &err)) {
			check_error(&err);
		} else {
			struct prec_bytes image = { fuzz_copy(bytes.data, bytes.size), bytes.size };

			if (!elf_identify_image(image, &binary, &err))
				free(binary.segments);
			free((void *)image.data);
		}
		prec_buf_free(&bytes);
	}
}

static int read_records(struct prec_reader *reader, struct contents *contents,
			struct prec_error *err)
{
	const struct prec_record *record;
	uint64_t time = 0;
	int more;

	while ((more = prec_reader_next(reader, &record, err)) > 0) {
		REQUIRE(record->time >= time);
		time = record->time;
		if (record->type != PERF_RECORD_SAMPLE)
			continue;
		REQUIRE((size_t)record->event < prec_reader_recording(reader)->defs.events.count);
		contents->samples++;
		contents->sum += record->sample.ip + record->sample.time + record->sample.period;
	}
	return more;
}

static struct prec_reader *open_reader(const char *path)
{
	/* Little room for sorting, so that small inputs reach the sort on disk. */
	struct prec_reader_opts opts = { .size = sizeof(opts), .sort_bytes = 4096 };
	struct prec_reader *reader = NULL;
	struct prec_error err;

	if (prec_reader_open(path, &opts, &reader, &err))
		check_error(&err);
	return reader;
}

static struct contents read_all(const char *path)
{
	struct prec_reader *reader = open_reader(path);
	struct contents contents = { 0 };
	struct prec_error err;
	int more = 1;

	if (!reader)
		return contents;
	while (more > 0) {
		read_attachments(prec_reader_recording(reader));
		more = read_records(reader, &contents, &err);
		if (!more)
			more = prec_reader_next_recording(reader, &err);
	}
	if (more)
		check_error(&err);
	prec_reader_destroy(reader);
	contents.readable = !more;
	return contents;
}

static int copy(struct recfile_job *job, struct prec_error *err)
{
	struct fuzz_file file = fuzz_file_create(NULL, 0);

	job->output = (struct output){ .fd = file.fd, .path = file.path };
	int result = each_recording(job, copy_recording, err);

	if (!result) {
		struct contents before = read_all(job->input), after = read_all(file.path);

		REQUIRE(after.readable);
		REQUIRE(after.samples == before.samples && after.sum == before.sum);
	}
	close(file.fd);
	return result;
}

static int export_to(struct prec_reader *reader, const struct fuzz_file *file, bool as_pipe,
		     struct prec_error *err)
{
	const struct prec_record *record;
	struct prec_export_omissions omitted;
	struct prec_export *export;
	int more;

	if (prec_export_create(prec_reader_recording(reader), file->fd, file->path, as_pipe,
			       &export, err))
		return -1;
	do
		more = prec_reader_next(reader, &record, err);
	while (more > 0 && !prec_export_add(export, record, err));
	int result = more ? -1 : prec_export_finish(export, &omitted, err);

	prec_export_destroy(export);
	return result;
}

static int export(struct recfile_job *job, struct prec_error *err)
{
	struct fuzz_file file = fuzz_file_create(NULL, 0);
	int result = export_to(job->reader, &file, job->recording->size & 8, err);

	if (!result)
		read_all(file.path);
	close(file.fd);
	return result;
}

void fuzz_recording(const char *path, size_t choice)
{
	static recfile_step *const steps[] = { copy, export, info_recording, dump_recording,
					       verify_recording };
	recfile_step *step = steps[choice % PREC_COUNT_OF(steps)];
	struct recfile_job job = { .input = path, .json = choice & 1 };
	struct prec_error err;

	if (!read_all(path).readable)
		return;
	job.reader = open_reader(path);
	REQUIRE(job.reader);
	/* A copy is compared once it has all the recordings. */
	if (step == copy ? copy(&job, &err) : each_recording(&job, step, &err))
		check_error(&err);
	prec_reader_destroy(job.reader);
	prec_buf_free(&job.text);
}
