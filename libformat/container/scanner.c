#include "libformat/container/scanner.h"

#include "libformat/base/io.h"
#include "libformat/base/limits.h"

#include <errno.h>
#include <inttypes.h>
#include <xxhash.h>

enum {
	WINDOW_BYTES = 64 << 10
};

static ssize_t read_at(const struct prec_scanner *scanner, void *to, size_t size, uint64_t offset,
		       struct prec_error *err)
{
	uint64_t left = offset < scanner->size ? scanner->size - offset : 0;
	ssize_t got = prec_read_at(scanner->fd, to, size < left ? size : left, offset);

	return got < 0 ? prec_fail_os(err, errno, "cannot read at byte %" PRIu64, offset) : got;
}

static int read_payload(struct prec_scanner *scanner, struct prec_found_block *found,
			struct prec_error *err)
{
	const struct prec_block *block = &found->block;
	size_t size = (size_t)block->head_size + block->stored_size;

	if (block->stored_size > PREC_MAX_BLOCK_BYTES || block->raw_size > PREC_MAX_BLOCK_BYTES)
		return prec_fail(err, PREC_ERROR_LIMIT,
				 "the block at byte %" PRIu64
				 " is larger than the limit of %d bytes",
				 found->offset, PREC_MAX_BLOCK_BYTES);
	found->end = found->offset + PREC_BLOCK_HEADER_BYTES + size;
	if (found->end > scanner->size)
		return PREC_SCAN_BROKEN;
	if (!prec_buf_reserve(&scanner->payload, size))
		return prec_fail_memory(err);
	ssize_t got = read_at(scanner, scanner->payload.data, size,
			      found->offset + PREC_BLOCK_HEADER_BYTES, err);

	if (got < 0)
		return -1;
	if ((size_t)got == size && XXH3_64bits(scanner->payload.data, size) == block->checksum) {
		found->head = prec_cursor_over(scanner->payload.data, block->head_size, false);
		return PREC_SCAN_SOUND;
	}
	scanner->wasted += size;
	if (scanner->wasted > 8 * scanner->size)
		return prec_fail(err, PREC_ERROR_LIMIT, "too many damaged blocks overlap");
	return PREC_SCAN_BROKEN;
}

int prec_scanner_read(struct prec_scanner *scanner, uint64_t offset, const uint8_t *uuid,
		      struct prec_found_block *ret, struct prec_error *err)
{
	/* A HEADER block's payload starts with the UUID. */
	uint8_t header[PREC_BLOCK_HEADER_BYTES + PREC_UUID_BYTES] = { 0 };
	const uint8_t *own_uuid = header + PREC_BLOCK_HEADER_BYTES;
	ssize_t got = read_at(scanner, header, sizeof(header), offset, err);

	if (got < 0)
		return -1;
	if (got < PREC_BLOCK_HEADER_BYTES || !prec_block_load(header, &ret->block))
		return PREC_SCAN_NOTHING;
	if (ret->block.type == PREC_BLOCK_HEADER && prec_block_belongs(header, own_uuid))
		uuid = own_uuid;
	else if (!uuid || !prec_block_belongs(header, uuid))
		return PREC_SCAN_NOTHING;
	ret->offset = offset;
	memmove(ret->uuid, uuid, PREC_UUID_BYTES);
	return read_payload(scanner, ret, err);
}

int prec_scanner_find(struct prec_scanner *scanner, uint64_t offset, uint64_t limit,
		      const uint8_t *uuid, struct prec_found_block *ret, struct prec_error *err)
{
	if (!prec_buf_reserve(&scanner->window, WINDOW_BYTES))
		return prec_fail_memory(err);
	const uint8_t *window = scanner->window.data;

	/* Start small, so that damage every few bytes does not cost a large read each time. */
	for (size_t size = 256; offset < limit; size = size < WINDOW_BYTES ? 2 * size : size) {
		ssize_t got = read_at(scanner, scanner->window.data, size, offset, err);

		if (got < PREC_SYNC_BYTES)
			return got < 0 ? -1 : 0;
		for (const uint8_t *at = window;
		     (at = memmem(at, window + got - at, PREC_SYNC, PREC_SYNC_BYTES)); at++) {
			int result =
				prec_scanner_read(scanner, offset + (at - window), uuid, ret, err);

			if (result < 0 || result == PREC_SCAN_SOUND)
				return result < 0 ? -1 : 1;
		}
		offset += got - (PREC_SYNC_BYTES - 1);
	}
	return 0;
}

size_t prec_scanner_magic(const struct prec_scanner *scanner, uint64_t offset)
{
	uint8_t start[PREC_MAGIC_BYTES];
	struct prec_error ignored;
	ssize_t got = read_at(scanner, start, sizeof(start), offset, &ignored);

	return got > 0 && memcmp(start, PREC_MAGIC, got) == 0 ? got : 0;
}

void prec_scanner_free(struct prec_scanner *scanner)
{
	prec_buf_free(&scanner->payload);
	prec_buf_free(&scanner->window);
}
