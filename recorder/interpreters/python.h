/* What rec must know of CPython beside the walk: its files, and its tables of lines. */
#pragma once

#include <sys/types.h>

#include "libformat/binary/elf_file.h"
#include "recorder/bpf/programs/walk.h"

#define PYTHON_MODULE "[python]"

/*
 * Returns 1, and fills in @ret with the file's own addresses, if it holds an interpreter that can
 * be walked; 0 if it holds none; or -1, with the reason.
 */
int python_recognize(struct elf_file *file, struct interpreter_image *ret, struct prec_error *err);

/* Whether the process was started so as to name its functions in a perf map. */
bool python_writes_perf_map(const struct interpreter_image *image, pid_t pid);

/* The line of the instruction at @position, or 0 if it has none. */
uint32_t python_line(unsigned minor, struct prec_bytes table, uint32_t first_line,
		     uint32_t position);

/* Append a string whose characters are @width bytes each, as the file system would get it. */
void python_put_text(struct prec_buf *out, struct prec_bytes text, size_t width);
