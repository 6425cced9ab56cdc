/* A growing run of bytes, with the encodings that the page and pprof share. */
#include "tools/perfq/export/bytes.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
	LEAST_CAPACITY = 256,
	GZIP_PIECE = 64 * 1024,
	GZIP_LEVEL = 3, /* Higher levels take several times as long over sorted varints. */
	GZIP_WINDOW_BITS = 16 + MAX_WBITS, /* The 16 asks for gzip's header. */
	GZIP_MEMORY_LEVEL = 8,
};

static bool reserve(struct bytes *bytes, size_t more)
{
	if (bytes->failed || more <= bytes->capacity - bytes->size)
		return !bytes->failed;

	size_t capacity = 2 * bytes->capacity + more + LEAST_CAPACITY;
	unsigned char *data = realloc(bytes->data, capacity);

	if (!data) {
		bytes->failed = true;
		return false;
	}
	bytes->data = data;
	bytes->capacity = capacity;
	return true;
}

void bytes_add(struct bytes *bytes, const void *data, size_t size)
{
	if (!size || !reserve(bytes, size))
		return;
	memcpy(bytes->data + bytes->size, data, size);
	bytes->size += size;
}

void bytes_add_varint(struct bytes *bytes, uint64_t value)
{
	if (!reserve(bytes, 10))
		return;
	for (; value >= 0x80; value >>= 7)
		bytes->data[bytes->size++] = value | 0x80;
	bytes->data[bytes->size++] = value;
}

void bytes_add_sized(struct bytes *bytes, const void *data, size_t size)
{
	bytes_add_varint(bytes, size);
	bytes_add(bytes, data, size);
}

void bytes_gzip(struct bytes *bytes)
{
	z_stream stream = { .next_in = bytes->data };
	struct bytes packed = { 0 };
	int status = Z_OK;

	if (bytes->failed || deflateInit2(&stream, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS,
					  GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
		bytes->failed = true;
		return;
	}
	while (status == Z_OK && reserve(&packed, GZIP_PIECE)) {
		size_t left = bytes->size - stream.total_in;

		stream.avail_in = left < GZIP_PIECE ? left : GZIP_PIECE;
		stream.next_out = packed.data + packed.size;
		stream.avail_out = GZIP_PIECE;
		status = deflate(&stream, left <= GZIP_PIECE ? Z_FINISH : Z_NO_FLUSH);
		packed.size = stream.total_out;
	}
	deflateEnd(&stream);
	bytes_free(bytes);
	*bytes = packed;
	bytes->failed = status != Z_STREAM_END;
}

void bytes_free(struct bytes *bytes)
{
	free(bytes->data);
	*bytes = (struct bytes){ 0 };
}
