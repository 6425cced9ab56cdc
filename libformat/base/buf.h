/*
 * Growing arrays and byte buffers. A buffer remembers a failed allocation: append everything,
 * then test `failed` once. A zeroed buffer is empty, and writes integers little-endian.
 */
#pragma once

#include "libformat/base/bytes.h"
#include "libformat/base/error.h"

/*
 * Make room for @count items in the malloc'ed array that @array_ptr points to. New room is not
 * cleared. False if memory ran out; the array is then as it was.
 */
bool prec_grow_array(void *array_ptr, size_t *capacity, size_t count, size_t item_size);

#define prec_grow(array, capacity, count) \
	((count) <= (capacity) || prec_grow_array(&(array), &(capacity), count, sizeof(*(array))))

/* The same for an array that is indexed at random: the new items are zero. */
bool prec_grow_zeroed_array(void *array_ptr, size_t *capacity, size_t count, size_t item_size);

#define prec_grow_zeroed(array, capacity, count) \
	((count) <= (capacity) ||                \
	 prec_grow_zeroed_array(&(array), &(capacity), count, sizeof(*(array))))

struct prec_buf {
	uint8_t *data;
	size_t size, capacity;
	bool big_endian;
	bool failed;
};

static inline struct prec_bytes prec_buf_bytes(const struct prec_buf *buf)
{
	return (struct prec_bytes){ buf->data, buf->size };
}

/* Leaves an empty buffer with the same byte order. */
void prec_buf_free(struct prec_buf *buf);

/* Make sure that @extra more bytes fit. False, and `failed`, if memory ran out. */
bool prec_buf_reserve(struct prec_buf *buf, size_t extra);

/* Add @size bytes for the caller to fill in; NULL if memory ran out. */
static inline uint8_t *prec_buf_extend(struct prec_buf *buf, size_t size)
{
	if (size >= buf->capacity - buf->size && !prec_buf_reserve(buf, size))
		return NULL;
	buf->size += size;
	return buf->data + (buf->size - size);
}

static inline void prec_buf_put(struct prec_buf *buf, const void *data, size_t size)
{
	uint8_t *at = prec_buf_extend(buf, size);

	if (at && size)
		memcpy(at, data, size);
}

static inline void prec_buf_uint(struct prec_buf *buf, size_t width, uint64_t value)
{
	uint8_t *at = prec_buf_extend(buf, width);

	if (at)
		prec_store(at, width, value, buf->big_endian);
}

#define prec_buf_u8(buf, value) prec_buf_uint(buf, 1, value)
#define prec_buf_u16(buf, value) prec_buf_uint(buf, 2, value)
#define prec_buf_u32(buf, value) prec_buf_uint(buf, 4, value)
#define prec_buf_u64(buf, value) prec_buf_uint(buf, 8, value)

/* Overwrite an integer that was appended before it was known, such as a size. */
static inline void prec_buf_fill_in(struct prec_buf *buf, size_t at, size_t width, uint64_t value)
{
	if (!buf->failed)
		prec_store(buf->data + at, width, value, buf->big_endian);
}

/* Unsigned LEB128. */
static inline void prec_buf_varint(struct prec_buf *buf, uint64_t value)
{
	if (buf->capacity - buf->size < 10 && !prec_buf_reserve(buf, 10))
		return;
	uint8_t *at = buf->data + buf->size;

	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	buf->size = at - buf->data;
}

/* In the buffer's byte order, whatever theirs is. */
void prec_buf_words(struct prec_buf *buf, struct prec_words words);
void prec_buf_zeros(struct prec_buf *buf, size_t size);

/* Text, without its NUL. */
void prec_buf_text(struct prec_buf *buf, const char *text);
/* Text and its NUL. NULL counts as empty. */
void prec_buf_string(struct prec_buf *buf, const char *text);
PREC_PRINTF(2, 3) void prec_buf_printf(struct prec_buf *buf, const char *format, ...);

/* The contents with a NUL after them, which `size` does not count; NULL if the buffer failed. */
char *prec_buf_cstr(struct prec_buf *buf);
