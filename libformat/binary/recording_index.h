/* What one recording holds and says about files, indexed, and whether it was made here. */
#pragma once

#include "libformat/binary/key_chains.h"
#include "libformat/recording/recording.h"

enum host_relation {
	HOST_UNKNOWN,
	HOST_SAME,
	HOST_OTHER,
};

struct recording_index {
	const struct prec_recording *recording;
	enum host_relation host;
	bool ran_on_this_kernel; /* On this machine, under the release that runs now. */
	bool from_perf; /* So it holds no files of its own, and this machine's may have to do. */
	bool lists_symbols; /* For user files, as simpleperf does. */
	uint64_t end_ns;
	uint64_t modified_ns; /* When its recorder last wrote it, since 1970; or 0. */
	struct key_chains binaries_by_path;
	struct key_chains attachments_by_id, attachments_by_path, attachments_by_pid;
	/* It is prec_attachment_read(). Through a pointer, rec links no decompressor. */
	int (*read)(const struct prec_recording *recording,
		    const struct prec_attachment *attachment, struct prec_buf *out,
		    struct prec_error *err);
};

/* The recording is borrowed. Call the second even if the first fails. */
int recording_index_init(struct recording_index *index, const struct prec_recording *recording,
			 struct prec_error *err);
void recording_index_deinit(struct recording_index *index);

/* NULL if it is absent or empty. */
const char *recorded_fact(const struct recording_index *index, const char *key);

/* Each gives the match after @previous, or the first if that is NULL; and NULL after the last. */
const struct prec_binary *recorded_binary_at(const struct recording_index *index, const char *path,
					     const struct prec_binary *previous);
const struct prec_attachment *attachment_with_id(const struct recording_index *index,
						 const struct prec_build_id *id,
						 const struct prec_attachment *previous);
/* Those of @kind that have the path and the inode of @file. */
const struct prec_attachment *attachment_for_file(const struct recording_index *index,
						  uint32_t kind, const struct prec_binary *file,
						  const struct prec_attachment *previous);
/* JIT maps and jitdumps. */
const struct prec_attachment *attachment_of_pid(const struct recording_index *index, int32_t pid,
						const struct prec_attachment *previous);

/* Append an attachment's bytes to @out. Returns 1; 0 if it is damaged; or -1. */
int attachment_read(const struct recording_index *index, const struct prec_attachment *attachment,
		    struct prec_buf *out, struct prec_error *err);
