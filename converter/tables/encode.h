/*
 * Rows in SQLite's record format (sqlite.org/fileformat2.html, section 2.1): a header of serial
 * types, then the values.
 */
#pragma once

#include "converter/tables/table.h"
#include "libformat/base/buf.h"

enum {
	VARINT_MAX_BYTES = 9
};

static inline size_t varint_length(uint64_t value)
{
	return value >> 56 ? 9 : (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* SQLite's big-endian varint. Both return its length. */
static inline size_t varint_put(uint8_t *at, uint64_t value)
{
	if (value < 0x80) {
		*at = (uint8_t)value;
		return 1;
	}
	size_t length = varint_length(value);
	unsigned last_bits = length == 9 ? 8 : 7;

	at[length - 1] = (uint8_t)(value & ((1u << last_bits) - 1));
	value >>= last_bits;
	for (size_t i = length - 1; i--; value >>= 7)
		at[i] = (uint8_t)(value | 0x80);
	return length;
}

size_t varint_get(const uint8_t *at, uint64_t *ret);

/* The serial type of an integer. It takes *@width bytes, which are its lowest. */
static inline uint8_t integer_type(int64_t integer, size_t *width)
{
	uint64_t size = (uint64_t)(integer < 0 ? ~integer : integer);

	/* A column's values are mostly alike, so these branches are foreseen. */
	*width = (uint64_t)integer <= 1 ? 0
		 : size < 1 << 7	? 1
		 : size < 1 << 15	? 2
		 : size < 1 << 23	? 3
		 : size < 1U << 31	? 4
		 : size < 1ULL << 47	? 6
					: 8;
	return (uint8_t)(!*width       ? 8 + integer
			 : *width <= 4 ? (int64_t)*width
				       : (int64_t)*width / 2 + 2);
}

/* Append the record of @count values to @out. False if memory ran out. */
bool row_encode(struct prec_buf *out, struct prec_buf *scratch, const struct value *row,
		size_t count);
