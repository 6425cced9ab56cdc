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

struct prec_batch;

/*
 * Keep the bytes of the last record where they are, until the result is released. Release all
 * before the next recording.
 */
struct prec_batch *prec_reader_hold(struct prec_reader *reader);
void prec_reader_release(struct prec_reader *reader, struct prec_batch *held);

/* The size of the chunks that would be gone if they were not held. Threads do not change it. */
size_t prec_reader_held_bytes(const struct prec_reader *reader);

/* The share of the current recording that has been read, from 0 to 1. */
double prec_reader_progress(const struct prec_reader *reader);
