/* One record, parsed. */
#pragma once

#include "libformat/record/events.h"
#include "libformat/record/sideband.h"

enum prec_parse_result {
	PREC_PARSED,
	PREC_UNKNOWN_TYPE,
	PREC_UNKNOWN_EVENT, /* A sample whose id is nobody's. */
	PREC_MALFORMED,
};

struct prec_record {
	uint32_t type;
	uint16_t misc;
	struct prec_bytes bytes; /* All of it, header included, in the recording's byte order. */
	int event;		 /* Never -1 in a sample. */
	/*
	 * From a reader: the time by which it was sorted, which never falls. 0 is "before
	 * everything". A record that stores no time takes a neighbour's.
	 */
	uint64_t time;
	int32_t ring; /* From a reader: the CPU of the ring that it came through, or -1. */
	/*
	 * From a reader: it is from a checkpoint, and restates what was so at `time`. These come
	 * only at the start of a recording and after PREC_RECORD_GAP_END: for each process a FORK
	 * (with PERF_RECORD_MISC_FORK_EXEC) and a COMM per thread, then its mappings.
	 */
	bool restated;
	uint64_t damage; /* From a reader: see PREC_DAMAGE_BEFORE. */
	/* From a reader. Unless PREC_PARSED, only the header, `bytes`, `time` and `ring` hold. */
	enum prec_parse_result parse_result;
	struct prec_sample sample;     /* A sample's fields, or another record's trailer. */
	struct prec_sideband sideband; /* Unspecified in a sample. */
};

/* Parse the whole record at @data. Sets `type`, `misc` and `bytes` whatever the result. */
enum prec_parse_result prec_record_parse(const struct prec_events *events, const uint8_t *data,
					 struct prec_record *ret);

/* What a LOST_SAMPLES record counts. */
enum prec_lost_samples {
	PREC_LOST_IN_HARDWARE,
	PREC_LOST_BY_FILTER, /* perf's BPF filter dropped them, on purpose. */
	PREC_LOST_AT_EXIT,   /* perf's closing report, which repeats the rings' losses. */
};

enum prec_lost_samples prec_lost_samples(const struct prec_events *events,
					 const struct prec_record *record);

/* The body's fields; then, for sideband with a trailer, an object called "sample_id". */
void prec_record_visit(const struct prec_record *record, const struct prec_visitor *visitor);
