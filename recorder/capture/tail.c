#include "recorder/capture/tail.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "libformat/base/io.h"

enum {
	FINGERPRINT_BYTES = 512,
	PIECE_BYTES = 256 << 10,
	/* A sparse file can be of any size at no cost to whoever made it. */
	MAX_FILE_BYTES = 1 << 30,
};

/* A hash of the first bytes, and of the last before `end`. */
static uint64_t fingerprint_of(const struct file_tail *tail)
{
	uint8_t bytes[2 * FINGERPRINT_BYTES] = { 0 };
	size_t size = MIN(tail->end, FINGERPRINT_BYTES);

	prec_read_at(tail->fd, bytes, size, 0);
	prec_read_at(tail->fd, bytes + FINGERPRINT_BYTES, size, tail->end - size);
	return XXH3_64bits(bytes, sizeof(bytes));
}

void tail_close(struct file_tail *tail)
{
	if (tail->fd >= 0)
		close(tail->fd);
	*tail = (struct file_tail){ .fd = -1, .generation = tail->generation + 1 };
}

void tail_follow(struct file_tail *tail, int fd, bool skip)
{
	struct stat st;

	tail_close(tail);
	tail->fd = fd;
	tail->stop = MAX_FILE_BYTES;
	if (skip && fstat(fd, &st) == 0)
		tail->start = tail->end = st.st_size;
	tail->fingerprint = fingerprint_of(tail);
}

void tail_freeze(struct file_tail *tail)
{
	struct stat st;

	if (tail->fd >= 0 && fstat(tail->fd, &st) == 0) {
		tail->stop = MIN(tail->stop, (uint64_t)st.st_size);
		tail->frozen = true;
	}
}

/* False if the file was rewritten by a later program, and has nothing more to give. */
static bool notice_rewriting(struct file_tail *tail)
{
	if (fingerprint_of(tail) == tail->fingerprint)
		return true;
	if (tail->frozen) {
		tail->stop = 0;
		return false;
	}
	tail->start = tail->end = 0;
	tail->generation++;
	tail->attached = false;
	return true;
}

void tail_rewind(struct file_tail *tail)
{
	if (tail->fd < 0 || !notice_rewriting(tail))
		return;
	tail->end = tail->start;
	tail->fingerprint = fingerprint_of(tail);
	tail->attached = false;
}

static int copy_up_to(struct file_tail *tail, uint64_t size, uint8_t *piece,
		      struct prec_writer *writer, struct prec_error *err)
{
	while (tail->end < size) {
		ssize_t got = prec_read_at(tail->fd, piece, MIN(size - tail->end, PIECE_BYTES),
					   tail->end);

		if (got <= 0)
			break;
		if (prec_writer_append(writer, tail->attachment, piece, got, err))
			return -1;
		tail->end += got;
	}
	return 0;
}

int tail_copy(struct file_tail *tail, struct prec_writer *writer,
	      const struct prec_attachment_info *info, struct prec_error *err)
{
	struct stat st;

	if (tail->fd < 0 || !notice_rewriting(tail) || fstat(tail->fd, &st))
		return 0;
	uint64_t size = MIN((uint64_t)st.st_size, tail->stop);
	int result = 0;

	if (size > tail->end) {
		if (!tail->attached && prec_writer_attach(writer, info, &tail->attachment, err))
			return -1;
		tail->attached = true;
		uint8_t *piece = malloc(PIECE_BYTES);

		result = piece ? copy_up_to(tail, size, piece, writer, err) : prec_fail_memory(err);
		free(piece);
	}
	tail->fingerprint = fingerprint_of(tail);
	return result;
}
