#include "libformat/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int prec_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n =
			TEMP_FAILURE_RETRY(write(fd, (const uint8_t *)data + done, size - done));

		if (n < 0)
			return -1;
		done += n;
	}
	return 0;
}

ssize_t prec_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	size_t done = 0;

	if (offset > INT64_MAX - size)
		return 0;
	while (done < size) {
		ssize_t n = TEMP_FAILURE_RETRY(
			pread(fd, (uint8_t *)data + done, size - done, (off_t)(offset + done)));

		if (n < 0)
			return -1;
		if (n == 0)
			break;
		done += n;
	}
	return (ssize_t)done;
}

int prec_read_exactly(int fd, const char *name, void *data, size_t size, uint64_t offset,
		      struct prec_error *err)
{
	ssize_t got = prec_read_at(fd, data, size, offset);

	if (got < 0)
		return prec_fail_os(err, errno, "cannot read %s at byte %" PRIu64, name, offset);
	if ((size_t)got < size)
		return prec_fail(err, PREC_ERROR_SYSTEM, "%s shrank while it was being read", name);
	return 0;
}

int prec_read_all(int fd, size_t limit, struct prec_buf *out)
{
	for (size_t start = out->size; out->size - start <= limit;) {
		if (!prec_buf_reserve(out, 4096)) {
			errno = ENOMEM;
			return -1;
		}
		ssize_t n = TEMP_FAILURE_RETRY(
			read(fd, out->data + out->size, out->capacity - out->size - 1));

		if (n <= 0) {
			out->data[out->size] = '\0';
			return (int)n;
		}
		out->size += n;
	}
	errno = EFBIG;
	return -1;
}

int prec_read_file(const char *path, size_t limit, struct prec_buf *out)
{
	int fd = prec_open_regular(AT_FDCWD, path);

	out->size = 0;
	if (fd < 0)
		return -1;
	int result = prec_read_all(fd, limit, out);
	int saved = errno;

	close(fd);
	errno = saved;
	return result;
}

int prec_open_regular(int dir, const char *path)
{
	struct stat st;

	if (fstatat(dir, path, &st, 0))
		return -1;
	if (S_ISREG(st.st_mode)) {
		/* Something else may take its place meanwhile: hence the flags and a second look.
		 */
		int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

		if (fd < 0 || (fstat(fd, &st) == 0 && S_ISREG(st.st_mode)))
			return fd;
		close(fd);
	}
	errno = EINVAL;
	return -1;
}

bool prec_read_start(const char *path, uint8_t *start, size_t size)
{
	int fd = prec_open_regular(AT_FDCWD, path);
	bool is_read = fd >= 0 && prec_read_at(fd, start, size, 0) == (ssize_t)size;

	if (fd >= 0)
		close(fd);
	return is_read;
}

#define TEMP_REMEDY "set TMPDIR to a folder with free space"

const char *prec_temp_folder(void)
{
	const char *dir = getenv("TMPDIR");

	return dir && *dir ? dir : "/var/tmp";
}

int prec_temp_file(struct prec_error *err)
{
	const char *dir = prec_temp_folder();
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/perfrec.XXXXXX", dir);
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0) {
		prec_error_set(err, PREC_ERROR_SYSTEM, errno, "cannot make a temporary file in %s",
			       dir);
		return advise(err, TEMP_REMEDY);
	}
	unlink(path);
	return fd;
}

int prec_temp_write(int fd, const void *data, size_t size, struct prec_error *err)
{
	if (prec_write_all(fd, data, size) == 0)
		return 0;
	prec_error_set(err, PREC_ERROR_SYSTEM, errno, "cannot write a temporary file");
	return advise(err, TEMP_REMEDY);
}
