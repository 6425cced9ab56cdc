/* Whole reads and writes. As with system calls, a failure is -1 with errno set. */
#pragma once

#include "libformat/base/buf.h"

#include <sys/types.h>

int prec_write_all(int fd, const void *data, size_t size);

/* Read @size bytes at @offset. Returns how many there were: fewer only at the end of the file. */
ssize_t prec_read_at(int fd, void *data, size_t size, uint64_t offset);

/* Append the rest of @fd to @out. More than @limit bytes is EFBIG. */
int prec_read_all(int fd, size_t limit, struct prec_buf *out);

/* Replace @out's contents by those of a regular, /proc or /sys file, and put a NUL after them. */
int prec_read_file(const char *path, size_t limit, struct prec_buf *out);

/*
 * Open for reading a path that nobody vouches for, relative to @dir (or AT_FDCWD). Anything but
 * a regular file is EINVAL, and is never opened, so a FIFO or a device cannot block or react.
 */
int prec_open_regular(int dir, const char *path);

/* A private, nameless file in $TMPDIR, or else /var/tmp, which unlike /tmp is seldom in memory. */
int prec_temp_file(struct prec_error *err);
