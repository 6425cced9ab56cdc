/* Whole reads and writes. A failure is -1, with @err filled in or else errno set. */
#pragma once

#include "libformat/base/buf.h"

#include <sys/types.h>

int prec_write_all(int fd, const void *data, size_t size);

/* Read @size bytes at @offset. Returns how many there were: fewer only at the end of the file. */
ssize_t prec_read_at(int fd, void *data, size_t size, uint64_t offset);

/* The same for bytes that the file @name was long enough for, so that fewer is an error. */
int prec_read_exactly(int fd, const char *name, void *data, size_t size, uint64_t offset,
		      struct prec_error *err);

/* Append the rest of @fd to @out. More than @limit bytes is EFBIG. */
int prec_read_all(int fd, size_t limit, struct prec_buf *out);

/* Replace @out's contents by those of a regular, /proc or /sys file, and put a NUL after them. */
int prec_read_file(const char *path, size_t limit, struct prec_buf *out);

/*
 * Open for reading a path that nobody vouches for, relative to @dir (or AT_FDCWD). Anything but
 * a regular file is EINVAL, and is never opened, so a FIFO or a device cannot block or react.
 */
int prec_open_regular(int dir, const char *path);

/* Whether @path is such a file, and has that many bytes to fill @start with. */
bool prec_read_start(const char *path, uint8_t *start, size_t size);

/* $TMPDIR, or else /var/tmp, which unlike /tmp is seldom in memory. */
const char *prec_temp_folder(void);

/* A private, nameless file there. */
int prec_temp_file(struct prec_error *err);
int prec_temp_write(int fd, const void *data, size_t size, struct prec_error *err);
