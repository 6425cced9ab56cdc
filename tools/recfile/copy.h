/* Copies recordings of either format into containers, with nothing left out. */
#pragma once

#include "libformat/container/writer.h"
#include "tools/recfile/recfile.h"

/* For adding to a copy. Each returns 0, or -1 with @err filled in. */
struct copy_hooks {
	void *context;
	int (*begin)(void *context, const struct prec_recording *recording, struct prec_error *err);
	/* Sees each MMAP, MMAP2 and FORK, without the members that only a reader sets. */
	int (*change)(void *context, const struct prec_record *record, struct prec_error *err);
	/* Comes after the recording's records and attachments. */
	int (*end)(void *context, struct prec_writer *writer, struct prec_error *err);
};

recfile_step copy_recording;
