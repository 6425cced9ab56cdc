#include "recorder/system/pseudofs.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libformat/base/io.h"

PREC_PRINTF(2, 0) static int open_formatted(int dir, const char *format, va_list args)
{
	char path[PATH_MAX];

	if (vsnprintf(path, sizeof(path), format, args) >= (int)sizeof(path)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	return openat(dir, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

void close_keeping_errno(int fd)
{
	int cause = errno;

	if (fd >= 0)
		close(fd);
	errno = cause;
}

/* Closes @fd, which may be the -1 of a failed open. */
static bool take_text(int fd, char *text, size_t size)
{
	ssize_t length = fd < 0 ? -1 : prec_read_at(fd, text, size - 1, 0);

	close_keeping_errno(fd);
	if (length < 0)
		return false;
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	text[length] = '\0';
	return true;
}

bool pseudofs_read(char *text, size_t size, int dir, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int fd = open_formatted(dir, format, args);

	va_end(args);
	return take_text(fd, text, size);
}

bool pseudofs_read_all(struct prec_buf *out, size_t limit, int dir, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int fd = open_formatted(dir, format, args);
	bool is_read = fd >= 0 && prec_read_all(fd, limit, out) == 0;

	va_end(args);
	close_keeping_errno(fd);
	return is_read;
}

long pseudofs_number(long otherwise, const char *format, ...)
{
	char text[32];
	va_list args;

	va_start(args, format);
	int fd = open_formatted(AT_FDCWD, format, args);

	va_end(args);
	return take_text(fd, text, sizeof(text)) ? strtol(text, NULL, 10) : otherwise;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

int pseudofs_list(struct folder_listing *ret, struct prec_error *err, int dir, const char *format,
		  ...)
{
	char path[PATH_MAX];
	va_list args;

	*ret = (struct folder_listing){ 0 };
	va_start(args, format);
	bool fits = vsnprintf(path, sizeof(path), format, args) < (int)sizeof(path);

	va_end(args);
	errno = ENAMETOOLONG;
	int count = fits ? scandirat(dir, path, &ret->entries, is_visible, versionsort) : -1;

	if (count >= 0)
		ret->count = count;
	else if (errno != ENOENT && errno != ENOTDIR && errno != EACCES)
		return prec_fail_os(err, errno, "cannot list %s", path);
	return 0;
}

void folder_listing_deinit(struct folder_listing *listing)
{
	for (size_t i = 0; i < listing->count; i++)
		free(listing->entries[i]);
	free(listing->entries);
}
