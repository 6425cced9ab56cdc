/*
 * Writes a recording as a perf.data that perf 6.1 and later can read: attrs of 128 bytes, nothing
 * compressed, and no record or field that is newer than that perf.
 */
#pragma once

#include "libformat/record/record.h"
#include "libformat/recording/recording.h"

struct prec_export;

/* What a perf.data has no place for. */
struct prec_export_omissions {
	uint64_t records;     /* Too large once they were rewritten. */
	uint64_t attachments; /* Binaries, symbols and JIT files. */
	bool pauses;	      /* Marks of them that perf would heed. */
	bool counts_merged;   /* Counts for each CPU or thread were added up. */
	bool hits;	      /* What makes spans, paths and command lines of samples. */
	bool interpreted;     /* The frames of interpreters. */
	bool trace;	      /* Nothing says which tracer wrote it. */
};

/*
 * Start writing to @fd, which like @recording and @name (for messages) is borrowed. With @as_pipe
 * it writes perf's pipe form; otherwise @fd must be an empty file.
 */
int prec_export_create(const struct prec_recording *recording, int fd, const char *name,
		       bool as_pipe, struct prec_export **ret, struct prec_error *err);

/* Add the recording's next parsed record, in time order. */
int prec_export_add(struct prec_export *export, const struct prec_record *record,
		    struct prec_error *err);

int prec_export_finish(struct prec_export *export, struct prec_export_omissions *ret,
		       struct prec_error *err);

/* Accepts NULL. */
void prec_export_destroy(struct prec_export *export);
