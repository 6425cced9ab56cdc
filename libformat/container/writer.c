/* The writer's files, data blocks and checkpoints. */
#include "libformat/container/writer_private.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/random.h>

enum {
	DEFAULT_BLOCK_BYTES = 4 << 20,
	/* Plain blocks are held whole, and gain nothing from being larger. */
	PLAIN_BLOCK_BYTES = 256 << 10,
	/* Stack copies count for less, since each block must first learn the stack anew. */
	STACK_DISCOUNT = 4,
	/* Pruned ones count for less still, as long as the block decodes to no more for it. */
	PRUNED_DISCOUNT = 16,
	/* Checkpoints may take this much of a file, and this share of the rest. */
	CHECKPOINT_ALLOWANCE = 16 << 10,
	CHECKPOINT_SHARE = 64,
	/* With nothing changed, a checkpoint only guards against damage to the earlier ones. */
	IDLE_CHECKPOINT_BLOCKS = 64,
};

int prec_writer_create(const struct prec_writer_opts *opts, struct prec_writer **ret,
		       struct prec_error *err)
{
	struct prec_writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return prec_fail_memory(err);
	writer->opts = *opts;
	if (!opts->block_bytes || opts->block_bytes > PREC_MAX_BLOCK_BYTES / 2 / STACK_DISCOUNT)
		writer->opts.block_bytes = DEFAULT_BLOCK_BYTES;
	writer->full_weight = writer->opts.block_bytes;
	if (opts->first_block_bytes && opts->first_block_bytes < writer->full_weight)
		writer->full_weight = opts->first_block_bytes;
	writer->defs.events.big_endian = opts->big_endian;
	*ret = writer;
	return 0;
}

void prec_writer_destroy(struct prec_writer *writer)
{
	if (!writer)
		return;
	prec_writer_forget_attachments(writer);
	free(writer->attachments);
	prec_encoder_destroy(writer->encoder);
	prec_buf_free(&writer->plain);
	prec_buf_free(&writer->entries);
	prec_live_free(&writer->live);
	prec_definitions_free(&writer->defs);
	prec_emitter_free(&writer->emitter);
	free(writer);
}

int prec_writer_level(const struct prec_writer *writer, enum prec_effort effort)
{
	const int fastest_useful = -5;

	if (effort == PREC_EFFORT_FULL)
		return writer->opts.zstd_level ? writer->opts.zstd_level : 1;
	return effort == PREC_EFFORT_FAST ? fastest_useful : 0;
}

static int open_block(struct prec_writer *writer, enum prec_block_type type, struct prec_error *err)
{
	bool columns = type == PREC_BLOCK_DATA && writer->effort == PREC_EFFORT_FULL &&
		       !writer->opts.big_endian;

	writer->block_effort = writer->effort;
	writer->block.encoding = columns ? PREC_ENCODING_COLUMNS : PREC_ENCODING_PLAIN;
	writer->block.min_time = UINT64_MAX;
	writer->block.max_time = 0;
	if (columns && !writer->encoder && !(writer->encoder = prec_encoder_create()))
		return prec_fail_memory(err);
	return 0;
}

static void add_plain(struct prec_writer *writer, bool new_run, const uint8_t *record, size_t size)
{
	struct prec_buf *plain = &writer->plain;

	if (new_run) {
		prec_buf_u32(plain, writer->ring);
		prec_buf_u32(plain, 0);
		writer->run_start = plain->size;
	}
	prec_buf_put(plain, record, size);
	prec_buf_fill_in(plain, writer->run_start - 4, 4, plain->size - writer->run_start);
}

/* A whole record, with what has been found out about it. */
struct incoming {
	const uint8_t *bytes;
	struct prec_header header;
	int32_t ring;
	int owner;
	uint64_t time;
};

static size_t discount_of(const struct prec_writer *writer, int owner)
{
	bool is_pruned = writer->defs.events.items[owner].flags & PREC_EVENT_PRUNED;

	return is_pruned ? PRUNED_DISCOUNT : STACK_DISCOUNT;
}

static int add_to_block(struct prec_writer *writer, enum prec_block_type type,
			const struct incoming *record, struct prec_error *err)
{
	struct prec_data_head *block = &writer->block;
	bool new_run = !block->decoded_size || record->ring != writer->ring;
	const struct prec_attr *attr = NULL;
	size_t size = record->header.size;

	if (!block->decoded_size && open_block(writer, type, err))
		return -1;
	writer->ring = record->ring;
	block->decoded_size += size + (new_run ? PREC_RUN_HEADER_BYTES : 0);
	if (record->time < block->min_time)
		block->min_time = record->time;
	if (record->time > block->max_time)
		block->max_time = record->time;
	if (block->encoding == PREC_ENCODING_PLAIN) {
		add_plain(writer, new_run, record->bytes, size);
		writer->weight += size;
		return 0;
	}
	if (record->header.type == PERF_RECORD_SAMPLE && record->owner >= 0)
		attr = &writer->defs.events.items[record->owner].attr;
	if (new_run)
		prec_encoder_run(writer->encoder, record->ring);
	prec_encoder_add(writer->encoder, record->bytes, record->owner, attr, writer->registers);
	writer->weight +=
		attr && attr->sample_stack_user ? size / discount_of(writer, record->owner) : size;
	return 0;
}

static bool block_is_full(const struct prec_writer *writer)
{
	if (writer->weight >= writer->full_weight ||
	    writer->block.decoded_size >= STACK_DISCOUNT * writer->opts.block_bytes)
		return true;
	if (writer->block.encoding == PREC_ENCODING_PLAIN)
		return writer->weight >= PLAIN_BLOCK_BYTES;
	return prec_encoder_is_full(writer->encoder);
}

static int put_block(struct prec_writer *writer, enum prec_block_type type, uint16_t flags,
		     struct prec_error *err)
{
	struct prec_data_head *block = &writer->block;
	const struct prec_bytes plain = prec_buf_bytes(&writer->plain);
	struct prec_block_parts parts = { .type = type,
					  .pieces = &plain,
					  .piece_count = !writer->plain.failed,
					  .zstd_level =
						  prec_writer_level(writer, writer->block_effort),
					  .data = block };
	struct prec_buf head = { 0 };
	int result = prec_writer_put_new_definitions(writer, err);
	uint64_t start = writer->emitter.bytes;

	if (block->encoding == PREC_ENCODING_COLUMNS)
		parts.piece_count = prec_encoder_finish(writer->encoder, &parts.pieces);
	block->flags = flags;
	block->watermark = writer->watermark;
	prec_data_head_write(block, &head);
	parts.head = prec_buf_bytes(&head);
	if (!result)
		result = head.failed || !parts.piece_count
				 ? prec_fail_memory(err)
				 : prec_emitter_put(&writer->emitter, &parts, err);
	prec_buf_free(&head);
	if (type == PREC_BLOCK_DATA)
		writer->record_bytes += writer->emitter.bytes - start;

	if (block->encoding == PREC_ENCODING_COLUMNS)
		prec_encoder_reset(writer->encoder);
	if (writer->weight >= writer->full_weight)
		writer->full_weight = MIN(2 * writer->full_weight, writer->opts.block_bytes);
	writer->plain.size = writer->weight = 0;
	*block = (struct prec_data_head){
		.changes_before = block->changes_before + block->changes,
		.last_change = writer->last_change,
		.part = type == PREC_BLOCK_STATE && !flags ? block->part + 1 : 0,
	};
	return result;
}

/* What a callback from the live state needs. */
struct call {
	struct prec_writer *writer;
	struct prec_error *err;
};

static int add_restated(void *context, const uint8_t *bytes)
{
	const struct call *call = context;
	struct prec_writer *writer = call->writer;
	const struct incoming record = { bytes, prec_header_load(bytes, writer->opts.big_endian),
					 -1, -1, writer->watermark };

	if (block_is_full(writer) && put_block(writer, PREC_BLOCK_STATE, 0, call->err))
		return -1;
	return add_to_block(writer, PREC_BLOCK_STATE, &record, call->err);
}

/* The block being filled must be empty. */
static int put_checkpoint(struct prec_writer *writer, struct prec_error *err)
{
	struct call call = { writer, err };
	uint64_t start = writer->emitter.bytes;

	/* A change that came after the last advance can still be at the watermark's time. */
	if (prec_writer_advance(writer, writer->watermark, err) ||
	    prec_writer_put_all_definitions(writer, err) ||
	    prec_live_restate(&writer->live, &writer->defs.events, writer->watermark,
			      (struct prec_record_sink){ add_restated, &call }, err))
		return -1;
	writer->block.min_time = writer->block.max_time = writer->watermark;
	if (put_block(writer, PREC_BLOCK_STATE, PREC_DATA_LAST_PART, err) ||
	    prec_writer_confirm_attachments(writer, err))
		return -1;
	writer->last_checkpoint_bytes = writer->emitter.bytes - start;
	writer->checkpoint_bytes += writer->last_checkpoint_bytes;
	writer->checkpoint_sequence = writer->emitter.sequence;
	writer->checkpoint_applied = writer->live.applied;
	return 0;
}

/*
 * Damage to a change costs names until the next checkpoint, so one follows each change as soon
 * as the share of the file allows.
 */
static int put_checkpoint_if_due(struct prec_writer *writer, struct prec_error *err)
{
	uint64_t allowed = CHECKPOINT_ALLOWANCE + writer->emitter.bytes / CHECKPOINT_SHARE;

	if (writer->checkpoint_bytes + writer->last_checkpoint_bytes > allowed)
		return 0;
	if (writer->live.applied == writer->checkpoint_applied && !writer->definitions_changed &&
	    writer->emitter.sequence - writer->checkpoint_sequence < IDLE_CHECKPOINT_BLOCKS)
		return 0;
	return put_checkpoint(writer, err);
}

static int store(struct prec_writer *writer, const struct incoming *record, struct prec_error *err)
{
	if (record->header.type != PERF_RECORD_SAMPLE && prec_changes_names(record->header.type)) {
		writer->block.changes++;
		if (record->time > writer->last_change)
			writer->last_change = record->time;
	}
	return add_to_block(writer, PREC_BLOCK_DATA, record, err);
}

static struct incoming examine(struct prec_writer *writer, int32_t ring, const uint8_t *bytes)
{
	const struct prec_events *events = &writer->defs.events;
	int owner = prec_events_owner(events, bytes);

	prec_events_time(events, owner, bytes, &writer->last_time);
	return (struct incoming){ bytes, prec_header_load(bytes, events->big_endian), ring, owner,
				  writer->last_time };
}

static int add_replayed(void *context, const uint8_t *bytes)
{
	const struct call *call = context;
	const struct incoming record = examine(call->writer, -1, bytes);

	if (block_is_full(call->writer) && put_block(call->writer, PREC_BLOCK_DATA, 0, call->err))
		return -1;
	return store(call->writer, &record, call->err);
}

static int choose_uuid(struct prec_writer *writer, uint8_t *uuid, struct prec_error *err)
{
	static const uint8_t zeros[PREC_UUID_BYTES];

	memcpy(uuid, writer->opts.uuid, PREC_UUID_BYTES);
	memset(writer->opts.uuid, 0, PREC_UUID_BYTES);
	if (memcmp(uuid, zeros, PREC_UUID_BYTES) == 0 &&
	    getrandom(uuid, PREC_UUID_BYTES, 0) != PREC_UUID_BYTES)
		return prec_fail_os(err, errno, "cannot get random bytes");
	return 0;
}

int prec_writer_begin(struct prec_writer *writer, int fd, const char *name, struct prec_error *err)
{
	struct call call = { writer, err };
	uint8_t uuid[PREC_UUID_BYTES];

	if (prec_events_can_sample(&writer->defs.events) &&
	    prec_events_check(&writer->defs.events, err))
		return -1;
	if (choose_uuid(writer, uuid, err) ||
	    prec_emitter_begin(&writer->emitter, fd, name, uuid, err))
		return -1;
	writer->has_file = true;
	writer->block = (struct prec_data_head){ 0 };
	writer->last_change = writer->checkpoint_bytes = writer->record_bytes = 0;
	if (put_checkpoint(writer, err))
		return -1;
	return prec_live_replay(&writer->live, (struct prec_record_sink){ add_replayed, &call });
}

int prec_writer_add_records(struct prec_writer *writer, int32_t ring, const void *records,
			    size_t size, struct prec_error *err)
{
	size_t length = prec_whole_length(records, size, writer->opts.big_endian);

	for (const uint8_t *at = records; length;) {
		size_t next =
			prec_whole_length(at + length, size - length, writer->opts.big_endian);

		if (writer->encoder && next)
			prec_encoder_expect(writer->encoder, at + length);
		const struct incoming record = examine(writer, ring, at);
		bool settled = writer->changes_lead && record.header.type == PERF_RECORD_SAMPLE;

		/* A full block waits for one more record, so that a flush finds one to settle. */
		if (writer->has_file && block_is_full(writer) &&
		    (put_block(writer, PREC_BLOCK_DATA, settled ? PREC_DATA_SETTLED : 0, err) ||
		     put_checkpoint_if_due(writer, err)))
			return -1;
		if (record.header.type != PERF_RECORD_SAMPLE &&
		    prec_live_add(&writer->live, &writer->defs.events, at, record.time, err))
			return -1;
		if (writer->has_file && store(writer, &record, err))
			return -1;
		at += length;
		size -= length;
		length = next;
	}
	return size ? prec_fail(err, PREC_ERROR_ARGUMENT, "a record to be written is cut") : 0;
}

static int put_trace(struct prec_writer *writer, const struct prec_trace_head *head,
		     struct prec_bytes piece, struct prec_error *err)
{
	struct prec_block_parts parts = { .type = PREC_BLOCK_TRACE,
					  .pieces = &piece,
					  .piece_count = 1,
					  .zstd_level = prec_writer_level(writer, writer->effort) };
	uint64_t start = writer->emitter.bytes;
	struct prec_buf bytes = { 0 };

	prec_trace_head_write(head, &bytes);
	parts.head = prec_buf_bytes(&bytes);
	int result = bytes.failed ? prec_fail_memory(err)
				  : prec_emitter_put(&writer->emitter, &parts, err);

	prec_buf_free(&bytes);
	writer->record_bytes += writer->emitter.bytes - start;
	return result;
}

int prec_writer_add_trace(struct prec_writer *writer, const struct prec_trace_head *head,
			  struct prec_bytes bytes, struct prec_error *err)
{
	struct prec_trace_head next = *head;

	if (prec_writer_put_new_definitions(writer, err))
		return -1;
	for (size_t done = 0, size; writer->has_file && done < bytes.size; done += size) {
		size = MIN(bytes.size - done, PREC_TRACE_PIECE_BYTES);
		if (put_trace(writer, &next, (struct prec_bytes){ bytes.data + done, size }, err))
			return -1;
		next.flags = PREC_TRACE_JOINED;
		next.offset += size;
	}
	return 0;
}

int prec_writer_advance(struct prec_writer *writer, uint64_t watermark, struct prec_error *err)
{
	if (watermark > writer->watermark)
		writer->watermark = watermark;
	return prec_live_advance(&writer->live, &writer->defs.events, writer->watermark, err);
}

static int put_buffered(struct prec_writer *writer, struct prec_error *err)
{
	if (!writer->block.decoded_size)
		return prec_writer_put_new_definitions(writer, err);
	return put_block(writer, PREC_BLOCK_DATA, PREC_DATA_SETTLED, err);
}

int prec_writer_flush(struct prec_writer *writer, struct prec_error *err)
{
	if (!writer->has_file)
		return 0;
	return put_buffered(writer, err) ? -1 : put_checkpoint_if_due(writer, err);
}

void prec_writer_set_changes_lead(struct prec_writer *writer, bool lead)
{
	writer->changes_lead = lead;
}

void prec_writer_set_effort(struct prec_writer *writer, enum prec_effort effort)
{
	writer->effort = effort;
}

int prec_writer_end(struct prec_writer *writer, enum prec_status status, struct prec_error *err)
{
	if (!writer->has_file)
		return prec_fail(err, PREC_ERROR_ARGUMENT, "there is no file to end");
	if (put_buffered(writer, err) || put_checkpoint(writer, err) ||
	    prec_emitter_end(&writer->emitter, status, err))
		return -1;
	prec_writer_forget_attachments(writer);
	writer->has_file = false;
	return 0;
}

uint64_t prec_writer_bytes(const struct prec_writer *writer)
{
	return writer->emitter.bytes;
}

uint64_t prec_writer_record_bytes(const struct prec_writer *writer)
{
	return writer->record_bytes;
}
