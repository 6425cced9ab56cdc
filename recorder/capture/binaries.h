/* The files that are mapped as code: their build ids and segments, and with --embed their bytes. */
#pragma once

#include <stdatomic.h>

#include "libformat/container/writer.h"
#include "libformat/record/sideband.h"

struct embedded_file {
	int fd;
	uint64_t size;
	struct prec_attachment_info info;
};

/* Set the first three members, and zero the rest. */
struct mapped_binaries {
	struct prec_writer *writer;
	bool embed;
	bool repeats; /* There may be more files, so what is embedded stays open. */

	struct prec_map done;	  /* Hashes of the mapped files that need no second look. */
	struct prec_map contents; /* Hashes of those in `files`, whatever their paths. */
	struct prec_map missing; /* From such a hash as in `done` to a path that is not embedded. */
	struct prec_intern paths;
	_Atomic uint64_t known[1024]; /* Some of `done`, for other threads to read. */

	struct embedded_file *files;
	size_t file_count, file_capacity;
	/* How far embedding has come in the present recording. */
	size_t current;
	uint64_t offset;
	uint32_t attachment;
};

static inline bool binaries_maps_user_code(struct prec_header header)
{
	return (header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2) &&
	       (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL &&
	       !(header.misc & PERF_RECORD_MISC_MMAP_DATA);
}

/* The same for mappings of the same part of one file. */
uint64_t binaries_key(const struct prec_sideband *mapping);

void binaries_deinit(struct mapped_binaries *binaries);

/* @time is the mapping's, or 0 if it was there before the recording. */
int binaries_see(struct mapped_binaries *binaries, const struct prec_sideband *mapping,
		 uint64_t time, struct prec_error *err);

/* Whether binaries_see() is sure to have no need of the process. Any thread may ask. */
bool binaries_are_known(const struct mapped_binaries *binaries,
			const struct prec_sideband *mapping);

void binaries_begin_file(struct mapped_binaries *binaries);
bool binaries_have_pieces(const struct mapped_binaries *binaries);
int binaries_embed_piece(struct mapped_binaries *binaries, struct prec_error *err);

/* Say which files could not be embedded, each once. */
int binaries_report_missing(struct mapped_binaries *binaries, struct prec_error *err);
