#include "tools/recfile/copy.h"

#include <stdlib.h>

enum {
	/* Nobody waits on a copy as on a recorder, so it can afford more than zstd's level 1. */
	ZSTD_LEVEL = 5,
};

struct copy {
	struct prec_reader *reader;
	struct prec_recording *recording;
	struct prec_writer *writer;
	const struct copy_hooks *hooks;
	struct prec_buf bytes;
	uint64_t time, damage; /* Of the last record. */
	struct prec_error *err;
};

static int copy_record(struct copy *copy, int32_t ring, struct prec_bytes bytes)
{
	const struct prec_events *events = &copy->recording->defs.events;
	uint32_t type = prec_header_load(bytes.data, events->big_endian).type;
	struct prec_record record;

	if (copy->hooks &&
	    (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_FORK) &&
	    prec_record_parse(events, bytes.data, &record) == PREC_PARSED &&
	    copy->hooks->change(copy->hooks->context, &record, copy->err))
		return -1;
	return prec_writer_add_records(copy->writer, ring, bytes.data, bytes.size, copy->err);
}

/* The copy has no missing blocks to show where records are missing, so it says so. */
static int mark_damage(struct copy *copy, uint64_t damage)
{
	struct prec_sideband body = { .time = copy->time, .flags = damage };

	if (damage == copy->damage)
		return 0;
	copy->damage = damage;
	copy->bytes.size = 0;
	copy->bytes.big_endian = copy->recording->defs.events.big_endian;
	prec_sideband_write(PREC_RECORD_DAMAGE, 0, &body, NULL, NULL, &copy->bytes);
	return copy->bytes.failed ? prec_fail_memory(copy->err)
				  : copy_record(copy, -1, prec_buf_bytes(&copy->bytes));
}

static int copy_in_time_order(struct copy *copy)
{
	const struct prec_record *record;
	int more;

	prec_reader_keep_unparsed(copy->reader);
	prec_writer_set_changes_lead(copy->writer, true);
	while ((more = prec_reader_next(copy->reader, &record, copy->err)) > 0) {
		/* The copy's definitions look whole, so a lone event there would take these. */
		if (copy->recording->defs.events.incomplete &&
		    record->parse_result == PREC_UNKNOWN_EVENT)
			continue;
		copy->time = record->time;
		if (prec_writer_advance(copy->writer, record->time, copy->err) ||
		    mark_damage(copy, record->damage) ||
		    copy_record(copy, record->ring, record->bytes))
			return -1;
		progress_update(prec_reader_progress(copy->reader));
	}
	return more < 0 ? -1 : mark_damage(copy, copy->recording->last_damage);
}

static int copy_chunk(struct copy *copy, const struct prec_chunk *chunk)
{
	bool big_endian = copy->recording->defs.events.big_endian;

	copy->bytes.size = 0;
	if (prec_extent_read(copy->recording, &chunk->extent, &copy->bytes, copy->err))
		return -1;
	for (size_t at = 0, size; at < copy->bytes.size; at += size) {
		const uint8_t *record = copy->bytes.data + at;

		size = prec_whole_length(record, copy->bytes.size - at, big_endian);
		if (!size)
			return prec_fail(copy->err, PREC_ERROR_MALFORMED,
					 "the input changed while it was being read");
		if (!prec_is_perfs_own(prec_header_load(record, big_endian).type) &&
		    copy_record(copy, -1, (struct prec_bytes){ record, size }))
			return -1;
	}
	return 0;
}

/*
 * A record with no time takes it from its neighbours, so a perf.data's records keep theirs: each
 * chunk becomes a block, unsorted.
 */
static int copy_in_stored_order(struct copy *copy)
{
	const struct prec_chunk *chunks = copy->recording->chunks;
	size_t count = copy->recording->chunk_count;
	uint64_t *watermarks = calloc(count + 1, sizeof(*watermarks));
	uint64_t earliest = count ? chunks[count - 1].max_time : 0;
	int result = 0;

	if (!watermarks)
		return prec_fail_memory(copy->err);
	for (size_t i = count; i-- > 0;) {
		watermarks[i] = earliest;
		if (chunks[i].min_time < earliest)
			earliest = chunks[i].min_time;
	}
	for (size_t i = 0; i < count && !result; i++) {
		if (copy_chunk(copy, &chunks[i]) ||
		    prec_writer_advance(copy->writer, watermarks[i], copy->err) ||
		    prec_writer_flush(copy->writer, copy->err))
			result = -1;
		progress_update((double)i / count);
	}
	free(watermarks);
	return result;
}

/* One with a piece missing is left out: in the copy it would pass for whole. */
static int copy_attachment(struct copy *copy, const struct prec_attachment *attachment)
{
	uint32_t number;

	if (attachment->damaged)
		return 0;
	if (prec_writer_attach(copy->writer, &attachment->info, &number, copy->err))
		return -1;
	for (size_t i = 0; i < attachment->piece_count; i++) {
		copy->bytes.size = 0;
		if (prec_extent_read(copy->recording, &attachment->pieces[i], &copy->bytes,
				     copy->err) ||
		    prec_writer_append(copy->writer, number, copy->bytes.data, copy->bytes.size,
				       copy->err))
			return -1;
	}
	return 0;
}

static int copy_trace(struct copy *copy, const struct prec_trace_piece *piece)
{
	copy->bytes.size = 0;
	if (prec_extent_read(copy->recording, &piece->extent, &copy->bytes, copy->err))
		return -1;
	return prec_writer_add_trace(copy->writer, &piece->head, prec_buf_bytes(&copy->bytes),
				     copy->err);
}

/* Reading can come upon damage. Its other findings will be made again by the copy's reader. */
static int copy_flaws(struct copy *copy)
{
	const struct prec_definitions *defs = &copy->recording->defs;

	for (size_t i = 0; i < defs->problem_count; i++) {
		if (prec_problem_is(&defs->problems[i], PREC_FLAW) &&
		    prec_writer_set_problem(copy->writer, &defs->problems[i], copy->err))
			return -1;
	}
	return 0;
}

/* A file that changed after the recording is not the one that ran, however new the copy is. */
static int note_origin(struct copy *copy)
{
	const struct prec_recording *recording = copy->recording;

	if (recording->modified_ns &&
	    prec_writer_set_number(copy->writer, PREC_FACT_ORIGIN_MODIFIED_NS,
				   recording->modified_ns, copy->err))
		return -1;
	return prec_writer_set_fact(copy->writer, PREC_FACT_ORIGIN, recording->format, copy->err);
}

static int copy_contents(struct copy *copy, const struct output *output)
{
	const struct prec_recording *recording = copy->recording;
	const struct copy_hooks *hooks = copy->hooks;

	if (prec_writer_copy_definitions(copy->writer, &recording->defs, copy->err) ||
	    (!recording->is_container && note_origin(copy)) ||
	    prec_writer_begin(copy->writer, output->fd, output->path, copy->err) ||
	    (hooks && hooks->begin(hooks->context, recording, copy->err)))
		return -1;
	if (recording->is_container ? copy_in_time_order(copy) : copy_in_stored_order(copy))
		return -1;
	for (size_t i = 0; i < recording->attachment_count; i++) {
		if (copy_attachment(copy, &recording->attachments[i]))
			return -1;
	}
	for (size_t i = 0; i < recording->trace_count; i++) {
		if (copy_trace(copy, &recording->trace[i]))
			return -1;
	}
	if (copy_flaws(copy) || (hooks && hooks->end(hooks->context, copy->writer, copy->err)))
		return -1;
	return prec_writer_end(copy->writer, recording->status, copy->err);
}

int copy_recording(struct recfile_job *job, struct prec_error *err)
{
	struct copy copy = { job->reader, job->recording, .hooks = job->hooks, .err = err };
	struct prec_writer_opts opts = { .big_endian = job->recording->defs.events.big_endian,
					 .zstd_level = ZSTD_LEVEL };

	/* It is still the same recording, and a database should not take it in twice. */
	memcpy(opts.uuid, job->recording->uuid, sizeof(opts.uuid));
	bool failed =
		prec_writer_create(&opts, &copy.writer, err) || copy_contents(&copy, &job->output);

	prec_writer_destroy(copy.writer);
	prec_buf_free(&copy.bytes);
	if (failed)
		return -1;
	warn_of_flaws(job);
	return 0;
}
