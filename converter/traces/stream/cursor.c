#include "converter/traces/stream/cursor.h"

#include <sys/param.h>

enum {
	MAX_PADDING_BYTES = 7
};

static const struct prec_trace_piece *piece_at(const struct trace_cursor *cursor, size_t index)
{
	return &cursor->recording->trace[cursor->pieces[index]];
}

/* Only where the next piece begins shows how much of this one is padding. */
static size_t unpadded_size(const struct trace_cursor *cursor, size_t index)
{
	const struct prec_trace_piece *piece = piece_at(cursor, index);
	size_t size = piece->extent.raw_size;

	if (index + 1 == cursor->piece_count)
		return size;
	const struct prec_trace_head *next = &piece_at(cursor, index + 1)->head;
	uint64_t distance = next->offset - piece->head.offset;
	bool overlaps = distance < size && size - distance <= MAX_PADDING_BYTES;

	return overlaps && !(next->flags & PREC_TRACE_SNAPSHOT) ? (size_t)distance : size;
}

/* How many bytes of a piece may be given from @offset on. */
static uint64_t allowance(const struct trace_cursor *cursor, size_t index, uint64_t offset)
{
	if (index < cursor->limit_piece)
		return UINT64_MAX;
	return offset < cursor->limit ? cursor->limit - offset : 0;
}

static void note_break(struct trace_cursor *cursor, const struct prec_trace_head *head)
{
	enum trace_break kind = TRACE_CONTINUES;

	if (head->flags & PREC_TRACE_SNAPSHOT)
		kind = TRACE_SNAPSHOT;
	else if (head->offset != cursor->offset || head->flags & PREC_TRACE_OVERWRITTEN)
		kind = TRACE_SKIPS;
	else if (!cursor->next_piece)
		kind = TRACE_RESTARTS;
	cursor->pending = MAX(cursor->pending, kind);
	cursor->is_in_snapshot |= kind == TRACE_SNAPSHOT;
	cursor->offset = head->offset;
}

/* Put the next piece after the @keep bytes before the position. Returns 1, 0 or -1. */
static int load(struct trace_cursor *cursor, size_t keep, struct prec_error *err)
{
	struct prec_buf *buffer = &cursor->buffer;

	for (; cursor->next_piece < cursor->piece_count; cursor->next_piece++) {
		const struct prec_trace_piece *piece = piece_at(cursor, cursor->next_piece);
		size_t size = unpadded_size(cursor, cursor->next_piece);

		if (!allowance(cursor, cursor->next_piece, piece->head.offset))
			return 0;
		note_break(cursor, &piece->head);
		if (!size)
			continue;
		if (keep)
			memmove(buffer->data, buffer->data + cursor->position - keep, keep);
		buffer->size = cursor->position = keep;
		if (prec_extent_read(cursor->recording, &piece->extent, buffer, err))
			return -1;
		buffer->size = keep + size;
		cursor->next_piece++;
		return 1;
	}
	return 0;
}

/* Pass the stops up to the position, and tell how far off the next one is. */
static uint64_t distance_to_stop(struct trace_cursor *cursor)
{
	/* The offsets of a perf.data's snapshots are not those of the records. */
	for (; !cursor->is_in_snapshot && cursor->next_stop < cursor->stop_count;
	     cursor->next_stop++) {
		uint64_t stop = cursor->stops[cursor->next_stop];

		if (stop > cursor->offset)
			return stop - cursor->offset;
		if (stop == cursor->offset)
			cursor->pending = TRACE_RESTARTS;
	}
	return UINT64_MAX;
}

int trace_cursor_next(struct trace_cursor *cursor, size_t keep, struct trace_bytes *ret,
		      struct prec_error *err)
{
	keep = MIN(keep, cursor->position - cursor->given);
	int got = cursor->position < cursor->buffer.size ? 1 : load(cursor, keep, err);

	if (got <= 0)
		return got;
	uint64_t allowed = allowance(cursor, cursor->next_piece - 1, cursor->offset);

	if (!allowed)
		return 0;
	uint64_t to_stop = distance_to_stop(cursor);
	size_t size = MIN(cursor->buffer.size - cursor->position, MIN(allowed, to_stop));

	if (cursor->pending != TRACE_CONTINUES)
		keep = 0;
	cursor->given = cursor->position - keep;
	*ret = (struct trace_bytes){
		.data = cursor->buffer.data + cursor->given,
		.size = keep + size,
		.offset = cursor->offset - keep,
		.after = cursor->pending,
		.head = &piece_at(cursor, cursor->next_piece - 1)->head,
	};
	cursor->position += size;
	cursor->offset += size;
	cursor->pending = TRACE_CONTINUES;
	return 1;
}

void trace_cursor_free(struct trace_cursor *cursor)
{
	prec_buf_free(&cursor->buffer);
}
