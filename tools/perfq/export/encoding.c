#include "tools/perfq/export/encoding.h"

#include <libdeflate.h>

/* Higher levels take several times as long over sorted varints. */
#define GZIP_LEVEL 1

void put_sized(struct prec_buf *buf, const void *data, size_t size)
{
	prec_buf_varint(buf, size);
	prec_buf_put(buf, data, size);
}

void gzip_in_place(struct prec_buf *buf)
{
	struct libdeflate_compressor *packer = libdeflate_alloc_compressor(GZIP_LEVEL);
	struct prec_buf packed = { 0 };

	if (!buf->failed && packer &&
	    prec_buf_reserve(&packed, libdeflate_gzip_compress_bound(packer, buf->size)))
		packed.size = libdeflate_gzip_compress(packer, buf->data, buf->size, packed.data,
						       packed.capacity);
	libdeflate_free_compressor(packer);
	prec_buf_free(buf);
	*buf = packed;
	buf->failed = !packed.size;
}
