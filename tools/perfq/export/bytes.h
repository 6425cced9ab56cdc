/*
 * A growing run of bytes. It remembers a failed allocation and ignores what is added after it, so
 * add everything and then test `failed` once. A zeroed one is empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bytes {
	unsigned char *data;
	size_t size, capacity;
	bool failed;
};

void bytes_add(struct bytes *bytes, const void *data, size_t size);

/* Seven bits a byte, the lowest first, as in Protocol Buffers. */
void bytes_add_varint(struct bytes *bytes, uint64_t value);

/* The size as a varint, then the data. */
void bytes_add_sized(struct bytes *bytes, const void *data, size_t size);

/* Replace the contents by their gzip stream. */
void bytes_gzip(struct bytes *bytes);

void bytes_free(struct bytes *bytes);
