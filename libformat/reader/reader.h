/*
 * The reader's internal side; perfrec.h has the rest. Its records are struct prec_record, parsed.
 * Those of an unknown type or event, malformed ones, and bytes after a sample's known fields are
 * not yielded but counted among the recording's problems.
 */
#pragma once

#include "libformat/record/record.h"
#include "libformat/recording/recording.h"

/* The current recording. */
struct prec_recording *prec_reader_recording(const struct prec_reader *reader);

/* Also yield records that cannot be parsed, for a copy or a dump. Call before the first record. */
void prec_reader_keep_unparsed(struct prec_reader *reader);

/*
 * Read a perf.data that has copies of stacks through a mapping. Call before the first record. The
 * caller has to expect SIGBUS, which comes if the file shrinks or its disk fails.
 */
void prec_reader_map_input(struct prec_reader *reader);

typedef int prec_record_visitor(void *context, const struct prec_record *record,
				struct prec_error *err);

/*
 * Show @visit the current recording's sound records as they are stored, with their `time` but none
 * of the other members that a reader sets. It changes nothing.
 */
int prec_reader_skim(const struct prec_reader *reader, prec_record_visitor *visit, void *context,
		     struct prec_error *err);

/* A sample that has a digest, and has not been parsed. See struct prec_digester. */
struct prec_brief {
	const uint8_t *bytes;
	const void *digest;
	uint64_t time; /* As a record's. */
};

/*
 * Take up to @room of the next records, if they are such samples, and tell how many. That is
 * several times cheaper than prec_reader_next(), which has to be called when this gives none. They
 * stay where they are as its last record does.
 */
size_t prec_reader_next_briefs(struct prec_reader *reader, struct prec_brief *ret, size_t room);

/* From now on, keep the bytes of records where they are. */
void prec_reader_hold(struct prec_reader *reader);

/* Let go of the records that came before the previous call, but for the last of those. */
void prec_reader_release(struct prec_reader *reader);

/* The size of the chunks that have been used up since that call. Threads do not change it. */
size_t prec_reader_held_bytes(const struct prec_reader *reader);

/* The share of the current recording that has been read, from 0 to 1. */
double prec_reader_progress(const struct prec_reader *reader);
