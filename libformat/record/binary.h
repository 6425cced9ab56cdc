/* What a recording says of a binary: its identity, and where its bytes go in memory. */
#pragma once

#include "libformat/base/limits.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct prec_build_id {
	uint8_t size; /* 0: there is none. */
	uint8_t bytes[PREC_MAX_BUILD_ID_BYTES];
};

/* A PT_LOAD program header. */
struct prec_segment {
	uint64_t offset, address, file_size, memory_size;
	uint32_t flags; /* PF_* */
};

enum {
	/* A kernel or a kernel module. */
	PREC_BINARY_KERNEL = 1 << 0,
	/* The true build id may be shorter: perf.data pads it with zeros to 20 bytes. */
	PREC_BINARY_PADDED_ID = 1 << 1,
};

/* A mapped file as the recorder saw it. Numbers are 0 where unknown. */
struct prec_binary {
	const char *path; /* As in the records that map it. */
	/* As in those records, which under overlayfs is not what stat() says. */
	uint32_t major, minor;
	uint64_t inode, generation;
	struct prec_build_id build_id;
	uint64_t file_size, mtime_ns;
	/* For a file with no build id: XXH3-64 of its executable segments' bytes, in order. */
	uint64_t digest;
	uint32_t machine; /* e_machine */
	uint32_t flags;	  /* PREC_BINARY_* */
	struct prec_segment *segments;
	size_t segment_count;
};

/* *@ret stays as it is unless all of @hex is an id. */
void prec_build_id_parse(const char *hex, struct prec_build_id *ret);

/* Whether both are there and equal, but for zero padding. */
bool prec_build_id_matches(const struct prec_build_id *a, const struct prec_build_id *b);
