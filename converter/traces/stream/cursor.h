/*
 * Reads one stream of a hardware trace, a piece at a time, so memory does not grow with it. It
 * leaves out perf's padding, and stops wherever the next byte does not follow from the last.
 */
#pragma once

#include "libformat/recording/recording.h"

/* How some bytes stand to those before them. After any break, a decoder must start afresh. */
enum trace_break {
	TRACE_CONTINUES,
	/* At a packet: the stream's very start, or the PMU had stopped for want of room. */
	TRACE_RESTARTS,
	/* Anywhere in a packet: what came before is damaged, was passed over, or is in another
	 * file. */
	TRACE_SKIPS,
	/* Anywhere too, and it can repeat the end of the previous snapshot. */
	TRACE_SNAPSHOT,
};

struct trace_bytes {
	const uint8_t *data;
	size_t size;
	uint64_t offset; /* Of the first, in the stream. */
	enum trace_break after;
	const struct prec_trace_head *head; /* Of the piece that has the last. */
};

/* To begin, zero it, and set the first group. The arrays are the caller's. */
struct trace_cursor {
	const struct prec_recording *recording;
	size_t *pieces; /* The stream's, as indexes of the recording's `trace`. */
	size_t piece_count;
	uint64_t *stops; /* Rising offsets at which the PMU stopped. */
	size_t stop_count;
	/* It gives the pieces before this one, and of the rest the bytes before `limit`. */
	size_t limit_piece;
	uint64_t limit;

	size_t next_piece, next_stop;
	struct prec_buf buffer;
	size_t given, position; /* In the buffer: the start and the end of what was last given. */
	uint64_t offset;	/* In the stream, of `position`. */
	enum trace_break pending;
	bool is_in_snapshot;
};

/*
 * Take the next bytes, which last until the next call. If they continue, then the last @keep bytes
 * of the previous result come first, so that a packet is never split; after a break those are
 * gone. Returns 1, -1, or 0 at the end or the limit. Then the previous result is still valid.
 */
int trace_cursor_next(struct trace_cursor *cursor, size_t keep, struct trace_bytes *ret,
		      struct prec_error *err);

static inline bool trace_cursor_has_ended(const struct trace_cursor *cursor)
{
	return cursor->next_piece == cursor->piece_count && cursor->position == cursor->buffer.size;
}

void trace_cursor_free(struct trace_cursor *cursor);
