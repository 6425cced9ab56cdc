#include "libformat/container/block.h"

#include <xxhash.h>

enum {
	CHECKED_BYTES = PREC_BLOCK_HEADER_BYTES - 8
};

static const struct block_def {
	const char *name;
	size_t min_head;
} block_defs[] = {
	[PREC_BLOCK_HEADER] = { "header", 24 },
	[PREC_BLOCK_DEFINITIONS] = { "definitions", 0 },
	[PREC_BLOCK_DATA] = { "data", PREC_DATA_HEAD_BYTES },
	[PREC_BLOCK_STATE] = { "state", PREC_DATA_HEAD_BYTES },
	[PREC_BLOCK_ATTACHMENT] = { "attachment", 38 },
	[PREC_BLOCK_INDEX] = { "index", 8 },
	[PREC_BLOCK_END] = { "end", 12 },
	[PREC_BLOCK_TRACE] = { "trace", 40 },
};

const char *prec_block_type_name(unsigned type)
{
	return type < PREC_COUNT_OF(block_defs) ? block_defs[type].name : NULL;
}

size_t prec_block_min_head(unsigned type)
{
	return type < PREC_COUNT_OF(block_defs) ? block_defs[type].min_head : 0;
}

static uint64_t header_checksum(const uint8_t *header, const uint8_t *uuid)
{
	uint8_t salted[PREC_UUID_BYTES + CHECKED_BYTES];

	memcpy(salted, uuid, PREC_UUID_BYTES);
	memcpy(salted + PREC_UUID_BYTES, header, CHECKED_BYTES);
	return XXH3_64bits(salted, sizeof(salted));
}

void prec_block_store(const struct prec_block *block, const uint8_t *uuid, uint8_t *to)
{
	prec_store(to, PREC_SYNC_BYTES, prec_load32(PREC_SYNC, false), false);
	to[4] = block->type;
	to[5] = block->flags;
	prec_store(to + 6, 2, block->head_size, false);
	prec_store(to + 8, 4, block->stored_size, false);
	prec_store(to + 12, 4, block->raw_size, false);
	prec_store(to + 16, 8, block->sequence, false);
	prec_store(to + 24, 8, block->checksum, false);
	prec_store(to + CHECKED_BYTES, 8, header_checksum(to, uuid), false);
}

bool prec_block_load(const uint8_t *from, struct prec_block *ret)
{
	*ret = (struct prec_block){
		.type = from[4],
		.flags = from[5],
		.head_size = prec_load16(from + 6, false),
		.stored_size = prec_load32(from + 8, false),
		.raw_size = prec_load32(from + 12, false),
		.sequence = prec_load64(from + 16, false),
		.checksum = prec_load64(from + 24, false),
	};
	return memcmp(from, PREC_SYNC, PREC_SYNC_BYTES) == 0;
}

bool prec_block_belongs(const uint8_t *header, const uint8_t *uuid)
{
	return prec_load64(header + CHECKED_BYTES, false) == header_checksum(header, uuid);
}

void prec_header_head_write(const struct prec_header_head *head, struct prec_buf *out)
{
	prec_buf_put(out, head->uuid, sizeof(head->uuid));
	prec_buf_u16(out, head->version);
	prec_buf_u16(out, head->min_reader);
	prec_buf_u32(out, head->flags);
}

void prec_header_head_read(struct prec_cursor *c, struct prec_header_head *ret)
{
	for (size_t i = 0; i < sizeof(ret->uuid); i++)
		ret->uuid[i] = prec_cursor_u8(c);
	ret->version = prec_cursor_u16(c);
	ret->min_reader = prec_cursor_u16(c);
	ret->flags = prec_cursor_u32(c);
}

void prec_data_head_write(const struct prec_data_head *head, struct prec_buf *out)
{
	prec_buf_u32(out, head->encoding);
	prec_buf_u32(out, head->decoded_size);
	prec_buf_u64(out, head->min_time);
	prec_buf_u64(out, head->max_time);
	prec_buf_u64(out, head->watermark);
	prec_buf_u64(out, head->changes_before);
	prec_buf_u64(out, head->last_change);
	prec_buf_u32(out, head->changes);
	prec_buf_u16(out, head->part);
	prec_buf_u16(out, head->flags);
}

void prec_data_head_read(struct prec_cursor *c, struct prec_data_head *ret)
{
	ret->encoding = prec_cursor_u32(c);
	ret->decoded_size = prec_cursor_u32(c);
	ret->min_time = prec_cursor_u64(c);
	ret->max_time = prec_cursor_u64(c);
	ret->watermark = prec_cursor_u64(c);
	ret->changes_before = prec_cursor_u64(c);
	ret->last_change = prec_cursor_u64(c);
	ret->changes = prec_cursor_u32(c);
	ret->part = prec_cursor_u16(c);
	ret->flags = prec_cursor_u16(c);
}

void prec_trace_head_write(const struct prec_trace_head *head, struct prec_buf *out)
{
	prec_buf_u32(out, head->stream);
	prec_buf_u32(out, head->cpu);
	prec_buf_u32(out, head->tid);
	prec_buf_u32(out, head->flags);
	prec_buf_u64(out, head->offset);
	prec_buf_u64(out, head->time);
	prec_buf_u64(out, head->reference);
}

void prec_trace_head_read(struct prec_cursor *c, struct prec_trace_head *ret)
{
	ret->stream = prec_cursor_u32(c);
	ret->cpu = (int32_t)prec_cursor_u32(c);
	ret->tid = (int32_t)prec_cursor_u32(c);
	ret->flags = prec_cursor_u32(c);
	ret->offset = prec_cursor_u64(c);
	ret->time = prec_cursor_u64(c);
	ret->reference = prec_cursor_u64(c);
}

void prec_index_entry_write(uint64_t offset, unsigned type, uint64_t min_time, uint64_t max_time,
			    struct prec_buf *out)
{
	prec_buf_u64(out, offset);
	prec_buf_u8(out, type);
	prec_buf_u64(out, min_time);
	prec_buf_u64(out, max_time);
}
