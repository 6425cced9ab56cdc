/* The encodings that pprof's format and the flame graph's page share. */
#pragma once

#include "libformat/base/buf.h"

/* The size as a varint, then the data. */
void put_sized(struct prec_buf *buf, const void *data, size_t size);

/* Replace the contents by their gzip stream; or set `failed`. */
void gzip_in_place(struct prec_buf *buf);
