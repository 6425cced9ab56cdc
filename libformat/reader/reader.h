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

/* The share of the current recording that has been read, from 0 to 1. */
double prec_reader_progress(const struct prec_reader *reader);
