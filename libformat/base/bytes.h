/*
 * Integers in either byte order at any alignment, and the cursor through which untrusted bytes
 * are read. A cursor remembers its first failure: read every field, then test `failed` once, and
 * always before a value sizes a loop or an allocation.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PREC_HOST_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
#define PREC_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline bool prec_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline uint64_t prec_load64(const void *at, bool big_endian)
{
	uint64_t value;

	memcpy(&value, at, sizeof(value));
	return big_endian == PREC_HOST_BIG_ENDIAN ? value : __builtin_bswap64(value);
}

static inline uint32_t prec_load32(const void *at, bool big_endian)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return big_endian == PREC_HOST_BIG_ENDIAN ? value : __builtin_bswap32(value);
}

static inline uint16_t prec_load16(const void *at, bool big_endian)
{
	uint16_t value;

	memcpy(&value, at, sizeof(value));
	return big_endian == PREC_HOST_BIG_ENDIAN ? value : __builtin_bswap16(value);
}

/* @width is 1, 2, 4 or 8. */
static inline uint64_t prec_load(const void *at, size_t width, bool big_endian)
{
	switch (width) {
	case 8:
		return prec_load64(at, big_endian);
	case 4:
		return prec_load32(at, big_endian);
	case 2:
		return prec_load16(at, big_endian);
	default:
		return *(const uint8_t *)at;
	}
}

/* @value, which has no more than @bits bits, taken as signed. @bits is 1 to 64. */
static inline uint64_t prec_sign_extend(uint64_t value, size_t bits)
{
	uint64_t sign = UINT64_C(1) << (bits - 1) % 64;

	return (value ^ sign) - sign;
}

/* Store the low @width bytes of @value; @width is 1 to 8. */
static inline void prec_store(void *at, size_t width, uint64_t value, bool big_endian)
{
	if (big_endian != PREC_HOST_BIG_ENDIAN)
		value = __builtin_bswap64(value);
	memcpy(at, (const uint8_t *)&value + (big_endian ? 8 - width : 0), width);
}

/* Borrowed bytes. */
struct prec_bytes {
	const uint8_t *data;
	size_t size;
};

/* Text, without its NUL. */
static inline struct prec_bytes prec_bytes_of(const char *text)
{
	return (struct prec_bytes){ (const uint8_t *)text, strlen(text) };
}

/* A borrowed array of 64-bit words, in a recording's byte order and perhaps unaligned. */
struct prec_words {
	const uint8_t *data;
	size_t count;
	bool big_endian;
};

static inline uint64_t prec_word(struct prec_words words, size_t index)
{
	return prec_load64(words.data + 8 * index, words.big_endian);
}

struct prec_cursor {
	const uint8_t *data;
	size_t size, pos; /* pos <= size; pos freezes where a read failed. */
	bool big_endian;
	bool failed;
};

static inline struct prec_cursor prec_cursor_over(const void *data, size_t size, bool big_endian)
{
	return (struct prec_cursor){ .data = data, .size = size, .big_endian = big_endian };
}

static inline size_t prec_cursor_left(const struct prec_cursor *c)
{
	return c->failed ? 0 : c->size - c->pos;
}

/* The next @size bytes; NULL after any failure. */
static inline const uint8_t *prec_cursor_take(struct prec_cursor *c, uint64_t size)
{
	/* Subtract rather than add: pos + size could wrap. */
	if (c->failed || size > c->size - c->pos) {
		c->failed = true;
		return NULL;
	}
	/* Empty input is often NULL, to which not even 0 may be added. */
	if (!size && !c->data)
		return (const uint8_t *)"";
	c->pos += size;
	return c->data + (c->pos - size);
}

/* An integer of 1, 2, 4 or 8 bytes; 0 after any failure. */
static inline uint64_t prec_cursor_uint(struct prec_cursor *c, size_t width)
{
	const uint8_t *at = prec_cursor_take(c, width);

	return at ? prec_load(at, width, c->big_endian) : 0;
}

#define prec_cursor_u8(c) ((uint8_t)prec_cursor_uint(c, 1))
#define prec_cursor_u16(c) ((uint16_t)prec_cursor_uint(c, 2))
#define prec_cursor_u32(c) ((uint32_t)prec_cursor_uint(c, 4))
#define prec_cursor_u64(c) prec_cursor_uint(c, 8)

/* Empty after any failure, as are the words below. */
static inline struct prec_bytes prec_cursor_bytes(struct prec_cursor *c, uint64_t size)
{
	const uint8_t *at = prec_cursor_take(c, size);

	return (struct prec_bytes){ at, at ? size : 0 };
}

/* @count items of @each words. */
static inline struct prec_words prec_cursor_words(struct prec_cursor *c, uint64_t count,
						  size_t each)
{
	uint64_t size;

	c->failed |= __builtin_mul_overflow(count, 8 * each, &size);
	struct prec_bytes bytes = prec_cursor_bytes(c, size);

	return (struct prec_words){ bytes.data, bytes.size / 8, c->big_endian };
}

/* A cursor over the next @size bytes, which has failed if they are not there. */
static inline struct prec_cursor prec_cursor_split(struct prec_cursor *c, uint64_t size)
{
	struct prec_bytes bytes = prec_cursor_bytes(c, size);

	return (struct prec_cursor){ bytes.data, bytes.size, 0, c->big_endian, c->failed };
}

/* Text up to and including a NUL; "" after any failure. */
static inline const char *prec_cursor_cstr(struct prec_cursor *c)
{
	size_t left = prec_cursor_left(c);
	size_t length = left ? strnlen((const char *)c->data + c->pos, left) : 0;
	const uint8_t *at = prec_cursor_take(c, length + 1);

	return at ? (const char *)at : "";
}

/* An unsigned LEB128 number of at most ten bytes; 0 on failure. */
static inline uint64_t prec_cursor_varint(struct prec_cursor *c)
{
	uint64_t value = 0;

	if (c->pos < c->size && c->data[c->pos] < 0x80)
		return c->data[c->pos++];
	for (unsigned shift = 0; shift < 64 && c->pos < c->size; shift += 7) {
		uint8_t byte = c->data[c->pos++];

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	c->failed = true;
	return 0;
}
