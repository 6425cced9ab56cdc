#include "tools/perfq/export/encoding.h"

#include <zlib.h>

enum {
	GZIP_PIECE = 64 * 1024,
	GZIP_LEVEL = 3, /* Higher levels take several times as long over sorted varints. */
	GZIP_WINDOW_BITS = 16 + MAX_WBITS, /* The 16 asks for gzip's header. */
	GZIP_MEMORY_LEVEL = 8,
};

void put_sized(struct prec_buf *buf, const void *data, size_t size)
{
	prec_buf_varint(buf, size);
	prec_buf_put(buf, data, size);
}

void gzip_in_place(struct prec_buf *buf)
{
	z_stream stream = { .next_in = buf->data };
	struct prec_buf packed = { 0 };
	int status = Z_OK;

	if (buf->failed || deflateInit2(&stream, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS,
					GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
		buf->failed = true;
		return;
	}
	while (status == Z_OK && prec_buf_reserve(&packed, GZIP_PIECE)) {
		size_t left = buf->size - stream.total_in;

		stream.avail_in = left < GZIP_PIECE ? left : GZIP_PIECE;
		stream.next_out = packed.data + packed.size;
		stream.avail_out = GZIP_PIECE;
		status = deflate(&stream, left <= GZIP_PIECE ? Z_FINISH : Z_NO_FLUSH);
		packed.size = stream.total_out;
	}
	deflateEnd(&stream);
	prec_buf_free(buf);
	*buf = packed;
	buf->failed = status != Z_STREAM_END;
}
