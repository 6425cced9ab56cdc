#include "libformat/reader/input.h"

#include "libformat/base/clock.h"
#include "libformat/base/io.h"
#include "libformat/base/limits.h"
#include "libformat/container/block.h"
#include "libformat/perfdata/perfdata.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum {
	START_BYTES = 16,
	TAIL_BYTES = 4096,
	SEARCH_BYTES = 64 << 10,
};

/* Files that people mistake for recordings. Some can hold one's blocks, so none is scanned. */
static const struct other_format {
	const char *magic, *what, *remedy;
} other_formats[] = {
	{ "SQLite format 3", "an SQLite database", "query it with perfq or sqlite3" },
	{ "\x7f"
	  "ELF",
	  "a program", "record it with rec, and give the recording" },
	{ "\x1f\x8b", "compressed with gzip",
	  "unpack it, or pipe it in from zcat and give - as the input" },
	{ "\x28\xb5\x2f\xfd", "compressed with zstd",
	  "unpack it, or pipe it in from zstdcat and give - as the input" },
	{ "\xfd"
	  "7zXZ",
	  "compressed with xz", "unpack it, or pipe it in from xzcat and give - as the input" },
	{ "BZh", "compressed with bzip2",
	  "unpack it, or pipe it in from bzcat and give - as the input" },
	{ "PK\x03\x04", "a zip archive", "unpack it, and give the recording" },
};

/* Returns 1 if the first bytes are a recording's, 0 if only a scan can tell, or -1. */
static int recognize(const struct prec_input *input, struct prec_error *err)
{
	uint8_t start[START_BYTES];
	ssize_t size = prec_read_at(input->fd, start, sizeof(start), 0);

	if (size < 0)
		return prec_fail_os(err, errno, "cannot read it");
	if (size == 0)
		return prec_fail(err, PREC_ERROR_NOT_RECORDING, "not a recording: it is empty");
	for (size_t i = 0; i < PREC_COUNT_OF(other_formats); i++) {
		const struct other_format *other = &other_formats[i];
		size_t length = strlen(other->magic);

		if ((size_t)size >= length && memcmp(start, other->magic, length) == 0) {
			prec_error_set(err, PREC_ERROR_NOT_RECORDING, 0,
				       "not a recording: it is %s", other->what);
			return advise(err, "%s", other->remedy);
		}
	}
	return prec_perfdata_recognize(start, size) ||
	       (size >= PREC_MAGIC_BYTES && memcmp(start, PREC_MAGIC, PREC_MAGIC_BYTES) == 0);
}

/* Copy a stream into a temporary file. An endless one that is no recording is given up on. */
static int spool(int stream, struct prec_input *input, struct prec_error *err)
{
	uint8_t buffer[64 << 10];
	int known = 0;

	input->fd = prec_temp_file(err);
	if (input->fd < 0)
		return -1;
	for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(stream, buffer, sizeof(buffer))));) {
		if (got < 0)
			return prec_fail_os(err, errno, "cannot read it");
		if (prec_temp_write(input->fd, buffer, got, err))
			return -1;
		input->size += got;
		if (!known && input->size >= START_BYTES && (known = recognize(input, err)) < 0)
			return -1;
		if (!known && input->size > PREC_MAX_BLOCK_BYTES)
			return prec_fail(err, PREC_ERROR_NOT_RECORDING, "not a recording");
	}
	return 0;
}

/* Takes @fd over, and leaves whatever is open in input->fd. */
static int prepare(int fd, struct prec_input *input, struct prec_error *err)
{
	struct stat st;

	input->fd = fd;
	if (fstat(fd, &st))
		return prec_fail_os(err, errno, "cannot read it");
	if (isatty(fd)) {
		prec_error_set(err, PREC_ERROR_NOT_RECORDING, 0,
			       "not a recording: it is a terminal");
		return advise(err, "name a file, or pipe a recording in");
	}
	if (S_ISDIR(st.st_mode) || (S_ISREG(st.st_mode) && lseek(fd, 0, SEEK_CUR) == 0)) {
		input->size = S_ISDIR(st.st_mode) ? 0 : st.st_size;
		input->modified_ns = timespec_ns(st.st_mtim);
		input->is_directory = S_ISDIR(st.st_mode);
		return input->is_directory ? 0 : recognize(input, err);
	}
	int result = spool(fd, input, err);

	close(fd);
	return result ? -1 : recognize(input, err);
}

bool prec_input_has_perf_data_at(const struct prec_input *input, uint64_t offset)
{
	uint8_t start[START_BYTES];
	ssize_t size = prec_read_at(input->fd, start, sizeof(start), offset);

	return input->is_directory || (size > 0 && prec_perfdata_recognize(start, size));
}

int prec_input_find_start(const struct prec_input *input, uint64_t from, bool or_container,
			  uint64_t *end, struct prec_error *err)
{
	uint8_t window[SEARCH_BYTES + START_BYTES];

	for (; from < *end; from += SEARCH_BYTES) {
		ssize_t got = prec_read_at(input->fd, window, sizeof(window), from);

		if (got < 0)
			return prec_fail_os(err, errno, "cannot read it");
		for (ssize_t i = 0; i < SEARCH_BYTES && i + START_BYTES <= got && from + i < *end;
		     i++) {
			uint8_t first = window[i];

			if ((first == 'P' || first == '2' ||
			     (or_container && first == (uint8_t)*PREC_MAGIC)) &&
			    prec_starts_recording(window + i)) {
				*end = from + i;
				return 0;
			}
		}
	}
	return 0;
}

/* A file that has grown has a new time too. */
static bool was_rewritten(const struct prec_input *input)
{
	struct stat st;

	return input->modified_ns && !input->is_directory && fstat(input->fd, &st) == 0 &&
	       (uint64_t)st.st_size == input->size && timespec_ns(st.st_mtim) != input->modified_ns;
}

static int hash_tail(const struct prec_input *input, uint64_t *ret, struct prec_error *err)
{
	uint8_t tail[TAIL_BYTES];
	size_t size = input->size < sizeof(tail) ? input->size : sizeof(tail);
	ssize_t got = prec_read_at(input->fd, tail, size, input->size - size);

	if (got < 0)
		return prec_fail_os(err, errno, "cannot read it");
	*ret = XXH3_64bits(tail, got);
	return 0;
}

int prec_input_check(const struct prec_input *input, struct prec_error *err)
{
	uint64_t hash;

	if (hash_tail(input, &hash, err))
		return -1;
	if (hash == input->tail_hash && !was_rewritten(input))
		return 0;
	prec_error_set(err, PREC_ERROR_SYSTEM, 0, "the file changed while it was being read");
	return advise(err, "try again when nothing writes to it");
}

int prec_input_open(const char *path, struct prec_input *ret, struct prec_error *err)
{
	struct prec_input input = { 0 };
	int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
					: open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0) {
		prec_error_set(err, PREC_ERROR_SYSTEM, errno, "cannot open it");
		if (err->os_errno != EACCES)
			return -1;
		return advise(err, "recordings are private to whoever made them: "
				   "sudo chown \"$USER\" FILE makes one yours");
	}
	if (prepare(fd, &input, err) < 0 || hash_tail(&input, &input.tail_hash, err)) {
		if (input.fd >= 0)
			close(input.fd);
		return -1;
	}
	*ret = input;
	return 0;
}
