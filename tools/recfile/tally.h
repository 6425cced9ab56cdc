/* What one pass over a recording's records adds up to. */
#pragma once

#include "tools/recfile/recfile.h"

struct event_tally {
	uint64_t samples;
	uint64_t counts, counted; /* PREC_RECORD_COUNT records, and the sum of their values. */
	size_t ids;
};

struct type_tally {
	uint32_t type;
	uint64_t count, bytes;
};

/* More than there are known types. */
#define TALLY_MAX_TYPES 64

struct recording_tally {
	uint64_t records, samples;
	uint64_t first_time, last_time; /* Of records that have a time; else 0. */
	uint64_t lost_records, throttles;
	uint64_t lost_samples[PREC_LOST_AT_EXIT + 1];
	struct event_tally *events;
	struct type_tally types[TALLY_MAX_TYPES]; /* In order of appearance. */
	size_t type_count;
	/* Pairs of a path and a build id that mappings carry, as the path, a NUL and the id. */
	struct prec_intern build_ids;
};

/* Read the current recording to its end. Call tally_free() whatever the result. */
int tally_recording(struct prec_reader *reader, struct recording_tally *ret,
		    struct prec_error *err);

/* Add a pair to `build_ids`, unless @id is empty. False if memory ran out. */
bool tally_note_build_id(struct recording_tally *tally, const char *path, struct prec_bytes id);
void tally_free(struct recording_tally *tally);
