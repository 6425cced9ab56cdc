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

/* SQLite's big-endian varint. Both return its length. */
static inline size_t varint_put(uint8_t *at, uint64_t value)
{
	if (value < 0x80) {
		*at = (uint8_t)value;
		return 1;
	}
	size_t length = value >> 56 ? 9 : (size_t)(70 - __builtin_clzll(value)) / 7;
	unsigned last_bits = length == 9 ? 8 : 7;

	at[length - 1] = (uint8_t)(value & ((1u << last_bits) - 1));
	value >>= last_bits;
	for (size_t i = length - 1; i--; value >>= 7)
		at[i] = (uint8_t)(value | 0x80);
	return length;
}

size_t varint_get(const uint8_t *at, uint64_t *ret);

/* The serial type of an integer, whose *width bytes are stored at @at. It may overwrite 8. */
static inline uint8_t row_put_integer(uint8_t *at, int64_t integer, size_t *width)
{
	static const uint8_t type_of_bytes[] = { 0, 1, 2, 3, 4, 5, 5, 6, 6 };
	static const uint8_t width_of_bytes[] = { 0, 1, 2, 3, 4, 6, 6, 8, 8 };

	if ((uint64_t)integer <= 1) {
		*width = 0;
		return (uint8_t)(8 + integer);
	}
	int bytes = (71 - __builtin_clrsbll(integer)) / 8;

	*width = width_of_bytes[bytes];
	prec_store(at, 8, (uint64_t)integer << (64 - 8 * *width), true);
	return type_of_bytes[bytes];
}

/*
 * Append the record of @count values to @out. With @is_keyed the first is stored as NULL, as a
 * rowid's alias is. Trailing NULLs are left out. False if memory ran out.
 */
bool row_encode(struct prec_buf *out, struct prec_buf *scratch, const struct value *row,
		size_t count, bool is_keyed);
