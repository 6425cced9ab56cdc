#include "converter/tables/encode.h"

#include "libformat/base/text.h"

enum {
	SERIAL_NULL = 0,
	SERIAL_REAL = 7,
	SERIAL_BLOB = 12, /* Plus twice the length. */
	SERIAL_TEXT = 13,
};

size_t varint_get(const uint8_t *at, uint64_t *ret)
{
	uint64_t value = 0;

	for (size_t i = 0; i < 8; i++) {
		value = value << 7 | (at[i] & 0x7f);
		if (at[i] < 0x80) {
			*ret = value;
			return i + 1;
		}
	}
	*ret = value << 8 | at[8];
	return 9;
}

/* Append a value that is no integer to @body, and return its serial type. */
static uint64_t put_other(struct prec_buf *body, const struct value *value)
{
	size_t start = body->size;

	if (value->type == VALUE_REAL) {
		uint8_t bytes[8];

		prec_store(bytes, 8, (uint64_t)value->integer, true);
		prec_buf_put(body, bytes, 8);
		return SERIAL_REAL;
	}
	if (value->type == VALUE_BYTES)
		prec_text_utf8(body, value->data, value->size);
	else
		prec_buf_put(body, value->data, value->size);
	return (value->type == VALUE_BLOB ? SERIAL_BLOB : SERIAL_TEXT) + 2 * (body->size - start);
}

static inline bool has_room(struct prec_buf *buf, size_t extra)
{
	return !buf->failed && (extra < buf->capacity - buf->size || prec_buf_reserve(buf, extra));
}

/* The header begins with its own length, for which one byte was left. Returns that length. */
static size_t close_header(uint8_t *header, size_t types_size)
{
	uint8_t length[VARINT_MAX_BYTES];
	size_t width = 1;

	while (varint_put(length, types_size + width) > width)
		width++;
	if (width > 1)
		memmove(header + width, header + 1, types_size);
	varint_put(header, types_size + width);
	return types_size + width;
}

bool row_encode(struct prec_buf *out, struct prec_buf *scratch, const struct value *row,
		size_t count)
{
	scratch->size = 0;
	if (!count || !has_room(out, VARINT_MAX_BYTES * (count + 1)) ||
	    !has_room(scratch, 8 * count))
		return false;

	uint8_t *header = out->data + out->size, *types = header + 1, *body = scratch->data;

	for (size_t i = 0; i < count; i++) {
		if (row[i].type == VALUE_INTEGER) {
			size_t width;

			*types++ = integer_type(row[i].integer, &width);
			prec_store(body, 8, (uint64_t)row[i].integer << (-8 * width & 63), true);
			body += width;
		} else if (row[i].type == VALUE_NULL) {
			*types++ = SERIAL_NULL;
		} else {
			scratch->size = body - scratch->data;
			types += varint_put(types, put_other(scratch, &row[i]));
			if (!has_room(scratch, 8 * count))
				return false;
			body = scratch->data + scratch->size;
		}
	}
	out->size += close_header(header, types - header - 1);
	prec_buf_put(out, scratch->data, body - scratch->data);
	return !out->failed;
}
