#include "libformat/base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool prec_grow_array(void *array_ptr, size_t *capacity, size_t count, size_t item_size)
{
	size_t wanted = *capacity + *capacity / 2 + 4;
	void *array;

	if (count <= *capacity)
		return true;
	if (wanted < count)
		wanted = count;
	if (wanted > PTRDIFF_MAX / item_size)
		return false;
	memcpy(&array, array_ptr, sizeof(array));
	array = realloc(array, wanted * item_size);
	if (!array)
		return false;
	memcpy(array_ptr, &array, sizeof(array));
	*capacity = wanted;
	return true;
}

bool prec_grow_zeroed_array(void *array_ptr, size_t *capacity, size_t count, size_t item_size)
{
	size_t before = *capacity;
	char *array;

	if (!prec_grow_array(array_ptr, capacity, count, item_size))
		return false;
	memcpy(&array, array_ptr, sizeof(array));
	memset(array + before * item_size, 0, (*capacity - before) * item_size);
	return true;
}

void prec_buf_free(struct prec_buf *buf)
{
	free(buf->data);
	*buf = (struct prec_buf){ .big_endian = buf->big_endian };
}

bool prec_buf_reserve(struct prec_buf *buf, size_t extra)
{
	/* The spare byte means that even an empty extension has an address. */
	if (extra >= PTRDIFF_MAX - buf->size ||
	    !prec_grow(buf->data, buf->capacity, buf->size + extra + 1)) {
		buf->failed = true;
		return false;
	}
	return true;
}

void prec_buf_words(struct prec_buf *buf, struct prec_words words)
{
	for (size_t i = 0; i < words.count; i++)
		prec_buf_u64(buf, prec_word(words, i));
}

void prec_buf_zeros(struct prec_buf *buf, size_t size)
{
	uint8_t *at = prec_buf_extend(buf, size);

	if (at)
		memset(at, 0, size);
}

void prec_buf_text(struct prec_buf *buf, const char *text)
{
	prec_buf_put(buf, text, strlen(text));
}

void prec_buf_string(struct prec_buf *buf, const char *text)
{
	prec_buf_put(buf, text ? text : "", text ? strlen(text) + 1 : 1);
}

void prec_buf_printf(struct prec_buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int length = vsnprintf(NULL, 0, format, args);

	va_end(args);
	if (!prec_buf_reserve(buf, length))
		return;
	va_start(args, format);
	buf->size += vsnprintf((char *)buf->data + buf->size, (size_t)length + 1, format, args);
	va_end(args);
}

char *prec_buf_cstr(struct prec_buf *buf)
{
	if (buf->failed || !prec_buf_reserve(buf, 0))
		return NULL;
	buf->data[buf->size] = '\0';
	return (char *)buf->data;
}
