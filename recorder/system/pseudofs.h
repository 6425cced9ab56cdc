/*
 * Reading the files and folders that the kernel makes up: those of sysfs, tracefs and /proc. A
 * path is formatted, and relative to @dir (or AT_FDCWD). A read that fails leaves errno set.
 */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

#include "libformat/base/buf.h"

/* The kernel shows at most a page in a sysfs file. */
#define SYSFS_TEXT_BYTES 4096

/* @fd may be -1. */
void close_keeping_errno(int fd);

/* As much of the start of a file as fits, without the final white space. */
PREC_PRINTF(4, 5) bool pseudofs_read(char *text, size_t size, int dir, const char *format, ...);

/* Append a whole file of at most @limit bytes, with a NUL after it. */
PREC_PRINTF(4, 5)
bool pseudofs_read_all(struct prec_buf *out, size_t limit, int dir, const char *format, ...);

/* The number that a file starts with; @otherwise if it cannot be read. */
PREC_PRINTF(2, 3) long pseudofs_number(long otherwise, const char *format, ...);

/* The value of the sysctl kernel.NAME. */
#define kernel_setting(name, otherwise) pseudofs_number(otherwise, "/proc/sys/kernel/" name)

/* The sorted entries of a folder, but for hidden ones. A folder that is absent has none. */
struct folder_listing {
	struct dirent **entries;
	size_t count;
};

/* The listing is empty after a failure. */
PREC_PRINTF(4, 5)
int pseudofs_list(struct folder_listing *ret, struct prec_error *err, int dir, const char *format,
		  ...);
void folder_listing_deinit(struct folder_listing *listing);
