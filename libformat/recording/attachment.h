/* What describes an attachment: a file that existed only on the target. */
#pragma once

#include "libformat/record/binary.h"

enum prec_attachment_kind {
	/*
	 * Some of the kernel's symbols, as lines of "START SIZE NAME" with run-time addresses in
	 * hex, and "\t[MODULE]" after a module's. A recording can have many; they add up.
	 */
	PREC_ATTACHMENT_KERNEL_SYMBOLS = 1,
	/* A whole /proc/kallsyms. */
	PREC_ATTACHMENT_KALLSYMS = 2,
	/* An ELF file: a binary, a debug file, or the vDSO under the name "[vdso]". */
	PREC_ATTACHMENT_ELF = 3,
	/* The perf-PID.map and the jitdump file of process `pid`, verbatim. */
	PREC_ATTACHMENT_JIT_MAP = 4,
	PREC_ATTACHMENT_JIT_DUMP = 5,
	/* The symbols of the file `name`, as lines of "START SIZE NAME" in its ELF addresses. */
	PREC_ATTACHMENT_SYMBOLS = 6,
	/* A perf.data feature section, verbatim; `name` is its number. */
	PREC_ATTACHMENT_PERF_FEATURE = 7,
};

struct prec_attachment_info {
	uint32_t kind;
	const char *name; /* Usually the path on the target. */
	struct prec_build_id build_id;
	/* The process that it belongs to, as the records number it, and a time in its life; or 0.
	 */
	int32_t pid;
	uint64_t time;
	/* For an ELF file: the inode in the records that map it, or 0. */
	uint64_t inode;
};
