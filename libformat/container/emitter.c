#include "libformat/container/emitter.h"

#include "libformat/base/io.h"
#include "libformat/base/limits.h"

#include <errno.h>
#include <stdlib.h>
#include <xxhash.h>
#include <zstd.h>

enum {
	INDEX_ENTRIES = 1024,
	/* A piece this small gains less from entropy tables of its own than a frame costs. */
	SMALL_PIECE = 128,
	/* A body this small is not worth setting up a compressor for. */
	SMALL_BODY = 64,
	/* In a column of small codes, a shorter match is chance, and costs more than it saves. */
	COLUMN_MATCH = 7,
};

static int write_out(struct prec_emitter *emitter, const void *data, size_t size,
		     struct prec_error *err)
{
	if (prec_write_all(emitter->fd, data, size))
		return prec_fail_os(err, errno, "cannot write %s", emitter->name);
	emitter->bytes += size;
	return 0;
}

int prec_emitter_begin(struct prec_emitter *emitter, int fd, const char *name, const uint8_t *uuid,
		       struct prec_error *err)
{
	free(emitter->name);
	emitter->name = strdup(name);
	if (!emitter->name)
		return prec_fail_memory(err);
	emitter->fd = fd;
	emitter->bytes = emitter->sequence = emitter->last_index = 0;
	emitter->index.size = 0;
	memcpy(emitter->uuid, uuid, PREC_UUID_BYTES);
	return write_out(emitter, PREC_MAGIC, PREC_MAGIC_BYTES, err);
}

static void add_frame(struct prec_emitter *emitter, const void *data, size_t size,
		      const struct prec_block_parts *parts)
{
	struct prec_buf *block = &emitter->block;
	size_t room = ZSTD_compressBound(size);

	if (!size || !prec_buf_reserve(block, room))
		return;
	if (!emitter->zstd)
		emitter->zstd = ZSTD_createCCtx();
	size_t stored = 0;

	if (emitter->zstd) {
		bool is_columns = parts->data && parts->data->encoding == PREC_ENCODING_COLUMNS;
		bool long_matches = is_columns && parts->zstd_level == 1;

		ZSTD_CCtx_setParameter(emitter->zstd, ZSTD_c_compressionLevel, parts->zstd_level);
		ZSTD_CCtx_setParameter(emitter->zstd, ZSTD_c_minMatch,
				       long_matches ? COLUMN_MATCH : 0);
		stored = ZSTD_compress2(emitter->zstd, block->data + block->size, room, data, size);
	}

	if (!stored || ZSTD_isError(stored))
		block->failed = true;
	else
		block->size += stored;
}

static void add_compressed(struct prec_emitter *emitter, const struct prec_block_parts *parts)
{
	struct prec_buf *small = &emitter->gathered;

	small->size = 0;
	for (size_t i = 0; i < parts->piece_count; i++) {
		struct prec_bytes piece = parts->pieces[i];

		if (piece.size < SMALL_PIECE) {
			prec_buf_put(small, piece.data, piece.size);
			continue;
		}
		add_frame(emitter, small->data, small->size, parts);
		small->size = 0;
		add_frame(emitter, piece.data, piece.size, parts);
	}
	add_frame(emitter, small->data, small->size, parts);
	emitter->block.failed |= small->failed;
}

/* Append the body, compressed if that is smaller, and describe it in @block. */
static void add_body(struct prec_emitter *emitter, const struct prec_block_parts *parts,
		     struct prec_block *block)
{
	struct prec_buf *out = &emitter->block;
	size_t start = out->size;

	if (parts->zstd_level && block->raw_size >= SMALL_BODY) {
		add_compressed(emitter, parts);
		if (out->size - start < block->raw_size)
			block->flags |= PREC_BLOCK_ZSTD;
	}
	if (!(block->flags & PREC_BLOCK_ZSTD)) {
		out->size = start;
		for (size_t i = 0; i < parts->piece_count; i++)
			prec_buf_put(out, parts->pieces[i].data, parts->pieces[i].size);
	}
	block->stored_size = out->size - start;
	if (parts->type == PREC_BLOCK_ATTACHMENT && !out->failed)
		prec_attachment_mask(out->data + start, block->stored_size, emitter->uuid);
}

/* Readers refuse a block that expands too much, so lengthen the head of one that would. */
static void pad_to_ratio(struct prec_buf *out, struct prec_block *block, size_t expanded)
{
	size_t least = (expanded + PREC_MAX_RATIO - 1) / PREC_MAX_RATIO;
	size_t padding = least > out->size ? least - out->size : 0;

	if (!padding || !prec_buf_extend(out, padding))
		return;
	uint8_t *body = out->data + PREC_BLOCK_HEADER_BYTES + block->head_size;

	memmove(body + padding, body, block->stored_size);
	memset(body, 0, padding);
	block->head_size += padding;
}

static int put_block(struct prec_emitter *emitter, const struct prec_block_parts *parts,
		     struct prec_error *err)
{
	struct prec_buf *out = &emitter->block;
	bool is_optional = parts->type == PREC_BLOCK_INDEX || parts->type == PREC_BLOCK_TRACE;
	struct prec_block block = { .type = parts->type,
				    .flags = is_optional ? 0 : PREC_BLOCK_REQUIRED,
				    .head_size = parts->head.size,
				    .sequence = emitter->sequence++ };
	size_t raw_size = 0;

	for (size_t i = 0; i < parts->piece_count; i++)
		raw_size += parts->pieces[i].size;
	if (raw_size > PREC_MAX_BLOCK_BYTES || parts->head.size > UINT16_MAX)
		return prec_fail(err, PREC_ERROR_LIMIT, "a block of %s would be too large",
				 emitter->name);
	block.raw_size = raw_size;
	out->size = 0;
	prec_buf_zeros(out, PREC_BLOCK_HEADER_BYTES);
	prec_buf_put(out, parts->head.data, parts->head.size);
	add_body(emitter, parts, &block);
	if (parts->data && parts->data->decoded_size > raw_size)
		raw_size = parts->data->decoded_size;
	if (!out->failed)
		pad_to_ratio(out, &block, raw_size);
	if (out->failed)
		return prec_fail_memory(err);
	block.checksum = XXH3_64bits(out->data + PREC_BLOCK_HEADER_BYTES,
				     out->size - PREC_BLOCK_HEADER_BYTES);
	prec_block_store(&block, emitter->uuid, out->data);
	return write_out(emitter, out->data, out->size, err);
}

static int put_index(struct prec_emitter *emitter, struct prec_error *err)
{
	const struct prec_bytes entries = prec_buf_bytes(&emitter->index);
	uint8_t head[8];

	prec_store(head, 8, emitter->last_index, false);
	emitter->last_index = emitter->bytes;
	emitter->index.size = 0;
	return put_block(emitter,
			 &(struct prec_block_parts){ .type = PREC_BLOCK_INDEX,
						     .head = { head, sizeof(head) },
						     .pieces = &entries,
						     .piece_count = 1,
						     .zstd_level = 1 },
			 err);
}

int prec_emitter_put(struct prec_emitter *emitter, const struct prec_block_parts *parts,
		     struct prec_error *err)
{
	prec_index_entry_write(emitter->bytes, parts->type, parts->data ? parts->data->min_time : 0,
			       parts->data ? parts->data->max_time : 0, &emitter->index);
	if (emitter->index.failed)
		return prec_fail_memory(err);
	if (put_block(emitter, parts, err))
		return -1;
	if (emitter->index.size < (size_t)INDEX_ENTRIES * PREC_INDEX_ENTRY_BYTES)
		return 0;
	return put_index(emitter, err);
}

int prec_emitter_end(struct prec_emitter *emitter, enum prec_status status, struct prec_error *err)
{
	uint8_t head[12];

	if (put_index(emitter, err))
		return -1;
	prec_store(head, 8, emitter->last_index, false);
	prec_store(head + 8, 4, status, false);
	return put_block(emitter,
			 &(struct prec_block_parts){ .type = PREC_BLOCK_END,
						     .head = { head, sizeof(head) } },
			 err);
}

void prec_emitter_free(struct prec_emitter *emitter)
{
	free(emitter->name);
	prec_buf_free(&emitter->index);
	prec_buf_free(&emitter->block);
	prec_buf_free(&emitter->gathered);
	ZSTD_freeCCtx(emitter->zstd);
}
