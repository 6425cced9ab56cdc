#include "converter/traces/pt/periods.h"

#include <sys/param.h>
#include <xxhash.h>

enum {
	PSB_BYTES = 16,
	/* perf's default is 16 KiB. What a period has beyond this is passed over. */
	MAX_PERIOD_BYTES = 16 << 20,
	/* Enough to hold the timestamp after a PSB, which no other period has. */
	DISTINCT_BYTES = 128,
};

static const uint8_t psb[PSB_BYTES] = { 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
					2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82 };

/* The buffer's size if there is none. The packet before a PSB can end in the same two bytes. */
static size_t find_psb(const struct prec_buf *buffer, size_t from)
{
	const uint8_t *found = from < buffer->size ? memmem(buffer->data + from,
							    buffer->size - from, psb, PSB_BYTES)
						   : NULL;
	size_t at = found ? (size_t)(found - buffer->data) : buffer->size;

	while (at + PSB_BYTES + 2 <= buffer->size && !memcmp(buffer->data + at + 2, psb, PSB_BYTES))
		at += 2;
	return at;
}

static void skip_to(struct pt_periods *p, size_t position)
{
	for (; p->start < position; p->start++) {
		bool is_padding = !p->buffer.data[p->start];

		p->skipped += !is_padding && !p->may_repeat;
		p->has_gap |= !is_padding;
	}
}

/* Move `start` to a PSB, and find the next. Returns the size of the period; 0 if there is none. */
static size_t measure(struct pt_periods *p)
{
	size_t size = p->buffer.size, first = find_psb(&p->buffer, p->start);
	size_t unsearched = size - MIN(size, PSB_BYTES - 1);

	skip_to(p, first < size ? first : unsearched);
	if (first == size)
		return 0;
	size_t next = find_psb(&p->buffer, MAX(first + PSB_BYTES, p->searched));

	p->searched = MIN(next, unsearched);
	return next - first;
}

static void take_break(struct pt_periods *p)
{
	enum trace_break kind = p->waiting.after;

	p->buffer.size = p->start = p->searched = 0;
	p->has_gap |= p->has_begun || kind != TRACE_RESTARTS;
	p->may_repeat = kind == TRACE_SNAPSHOT;
	p->has_repeated = false;
	if (p->may_repeat) {
		struct prec_map oldest = p->earlier;

		p->earlier = p->latest;
		p->latest = oldest;
		prec_map_clear(&p->latest);
	} else {
		p->tail.size = 0;
	}
}

static int take_waiting(struct pt_periods *p, struct prec_error *err)
{
	if (p->waiting.after != TRACE_CONTINUES)
		take_break(p);
	if (p->start)
		memmove(p->buffer.data, p->buffer.data + p->start, p->buffer.size - p->start);
	p->buffer.size -= p->start;
	p->searched -= MIN(p->searched, p->start);
	p->start = 0;
	prec_buf_put(&p->buffer, p->waiting.data, p->waiting.size);
	p->reference = p->waiting.head->reference;
	p->waiting.size = 0;
	p->has_begun = true;
	p->is_given = false;
	return p->buffer.failed ? prec_fail_memory(err) : 0;
}

/* Returns as pt_periods_next(). */
static int cut(struct pt_periods *p, struct trace_cursor *cursor, size_t *size, bool *is_whole,
	       struct prec_error *err)
{
	for (;;) {
		*size = measure(p);
		*is_whole =
			*size && (p->start + *size < p->buffer.size || *size > MAX_PERIOD_BYTES);
		if (*is_whole)
			return 1;
		int got = p->waiting.size ? 1 : trace_cursor_next(cursor, 0, &p->waiting, err);

		if (got < 0)
			return -1;
		if (*size && !p->is_given && (!got || p->waiting.after != TRACE_CONTINUES))
			return 1;
		if (!got)
			return 0;
		if (take_waiting(p, err))
			return -1;
	}
}

/* Whether the previous snapshot had this whole period; or -1. */
static int is_repeated(struct pt_periods *p, struct prec_bytes bytes, struct prec_error *err)
{
	uint64_t hash = XXH3_64bits(bytes.data, bytes.size);

	if (!prec_map_insert(&p->latest, hash))
		return prec_fail_memory(err);
	return p->may_repeat && prec_map_find(&p->earlier, hash);
}

/* perf pads a piece with zeros, which would complete a packet that is cut. */
static size_t unpadded_size(struct prec_bytes bytes)
{
	while (bytes.size && !bytes.data[bytes.size - 1])
		bytes.size--;
	return bytes.size;
}

static bool begins_with_tail(const struct pt_periods *p, struct prec_bytes bytes)
{
	size_t size = p->tail.size;

	return size && size <= bytes.size && !memcmp(bytes.data, p->tail.data, size);
}

int pt_periods_next(struct pt_periods *p, struct trace_cursor *cursor, struct pt_period *ret,
		    struct prec_error *err)
{
	struct prec_bytes bytes;
	bool is_whole;
	int got;

	do {
		got = cut(p, cursor, &bytes.size, &is_whole, err);
		if (got <= 0)
			return got;
		bytes.data = p->buffer.data + p->start;
		ret->readable = p->buffer.size - p->start;
		p->start += is_whole ? bytes.size : 0;
		got = is_whole && cursor->is_in_snapshot ? is_repeated(p, bytes, err) : 0;
		p->has_repeated |= got > 0;
	} while (got > 0);
	if (!is_whole)
		ret->readable = bytes.size = unpadded_size(bytes);
	ret->bytes = bytes;
	ret->reference = p->reference;
	ret->extends = begins_with_tail(p, bytes);
	ret->is_after_gap = p->has_gap &&
			    !(ret->extends && (p->has_repeated || p->tail.size >= DISTINCT_BYTES));
	p->has_gap = p->may_repeat = false;
	p->is_given = !is_whole;
	p->tail.size = 0;
	if (!is_whole)
		prec_buf_put(&p->tail, bytes.data, bytes.size);
	if (got < 0)
		return -1;
	return p->tail.failed ? prec_fail_memory(err) : 1;
}

void pt_periods_free(struct pt_periods *periods)
{
	prec_buf_free(&periods->buffer);
	prec_buf_free(&periods->tail);
	prec_map_free(&periods->earlier);
	prec_map_free(&periods->latest);
}
