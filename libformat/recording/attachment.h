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
	/* Rows of struct prec_jit_growth, for the map of process `pid` that was attached last. */
	PREC_ATTACHMENT_JIT_GROWTH = 8,
	/* Rows of struct prec_jit_clocks, for the jitdumps of process `pid`. */
	PREC_ATTACHMENT_JIT_CLOCKS = 9,
	/* One row: the process from which `pid` has JIT code by a fork, and the time of that. */
	PREC_ATTACHMENT_JIT_ORIGIN = 10,
	/* Rows of struct prec_interpreted_frame. A recording can have many; they add up. */
	PREC_ATTACHMENT_FRAMES = 11,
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
	uint64_t start; /* For an ELF file: its offset in the archive that was mapped, or 0. */
};

/* These rows are stored as little-endian numbers of 64 bits. Times are the recording's. */

/* The map had grown to `size` bytes. */
struct prec_jit_growth {
	uint64_t size;
	uint64_t since_ns;		   /* Until then it was as in the row before. */
	uint64_t last_from_ns, last_to_ns; /* Its last write was between these. */
};

/* One instant on each clock that a jitdump can use. */
struct prec_jit_clocks {
	uint64_t time_ns;
	uint64_t monotonic_ns; /* As the process reads it. */
	uint64_t ticks;	       /* The CPU's own counter; or 0. */
};

static inline bool prec_attachment_is_of_jit(uint32_t kind)
{
	return kind == PREC_ATTACHMENT_JIT_MAP || kind == PREC_ATTACHMENT_JIT_DUMP ||
	       (kind >= PREC_ATTACHMENT_JIT_GROWTH && kind <= PREC_ATTACHMENT_JIT_ORIGIN);
}
