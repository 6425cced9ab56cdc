#include "tests/fuzz/fuzz.h"

#include "libformat/base/io.h"
#include "libformat/container/block.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <xxhash.h>

void fuzz_fail(const char *promise, const char *file, int line)
{
	fprintf(stderr, "%s:%d: broken: %s\n", file, line, promise);
	abort();
}

uint8_t *fuzz_copy(const void *data, size_t size)
{
	uint8_t *copy = malloc(size ? size : 1);

	REQUIRE(copy);
	if (size)
		memcpy(copy, data, size);
	return copy;
}

void fuzz_touch(const void *data, size_t size)
{
	free(fuzz_copy(data, size));
}

struct fuzz_file fuzz_file_create(const void *data, size_t size)
{
	struct fuzz_file file = { .fd = memfd_create("fuzz", MFD_CLOEXEC) };

	REQUIRE(file.fd >= 0 && !prec_write_all(file.fd, data, size));
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

static uint8_t *find(uint8_t *from, const uint8_t *end, const char *word, size_t size)
{
	return memmem(from, end - from, word, size);
}

/* A block is taken to reach to the next block or recording. */
static void repair_block(uint8_t *header, const uint8_t *end, uint8_t *uuid)
{
	uint8_t *payload = header + PREC_BLOCK_HEADER_BYTES;
	const uint8_t *magic = find(payload, end, PREC_MAGIC, PREC_MAGIC_BYTES);
	size_t size = (magic ? magic : end) - payload;
	struct prec_block block;

	prec_block_load(header, &block);
	if (block.type == PREC_BLOCK_HEADER && size >= PREC_UUID_BYTES)
		memcpy(uuid, payload, PREC_UUID_BYTES);
	if (prec_load16(payload - 2, false) == 0xffff)
		return;
	if (block.head_size > size)
		block.head_size = size;
	if (block.raw_size == block.stored_size)
		block.raw_size = size - block.head_size;
	block.stored_size = size - block.head_size;
	block.checksum = XXH3_64bits(payload, size);
	prec_block_store(&block, uuid, header);
}

struct fuzz_file fuzz_file_create_repaired(const void *data, size_t size)
{
	uint8_t *copy = fuzz_copy(data, size), *end = copy + size, uuid[PREC_UUID_BYTES] = { 0 };
	uint8_t *header = find(copy, end, PREC_SYNC, PREC_SYNC_BYTES);

	while (header && end - header >= PREC_BLOCK_HEADER_BYTES) {
		uint8_t *next =
			find(header + PREC_BLOCK_HEADER_BYTES, end, PREC_SYNC, PREC_SYNC_BYTES);

		repair_block(header, next ? next : end, uuid);
		header = next;
	}
	struct fuzz_file file = fuzz_file_create(copy, size);

	free(copy);
	return file;
}
