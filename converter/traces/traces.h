/*
 * A recording's hardware trace on its way into the queue: whether it is decoded, its streams, and
 * their merge with the records. Memory grows with the streams, and by a word for each piece.
 */
#pragma once

#include "converter/traces/stream/decoder.h"
#include "libformat/base/heap.h"

struct trace_marks {
	uint64_t *at;
	size_t count, capacity;
};

/* A stream, and what the merge knows of it. */
struct trace_lane {
	struct trace_stream stream;
	size_t piece_capacity;
	struct trace_marks stops;
	/* The times after which its CPU's ring lost records, and so perhaps switches. */
	struct trace_marks losses;
	size_t next_loss;
	uint64_t skimmed_ns, switched_ns;
	bool is_doubtful; /* For the next stretch of an untimed trace. */
};

/* To begin, zero it. */
struct traces {
	struct trace_context ctx;
	const struct trace_decoder *decoder; /* NULL unless the trace is being decoded. */
	struct trace_lane *lanes;
	size_t lane_count, lane_capacity;
	struct prec_map lane_by_place; /* By CPU or thread: an index, plus 1. */
	struct prec_heap due;	       /* The lanes, by when they are next advanced. */
	bool has_more_to_show;	       /* The recording has samples or counts. */
	bool follows_tasks;	       /* The tracer was off while other tasks ran. */
	bool awaits_exec;	       /* Which turns it on. */
};

/* choice.c */

/* Whether --itrace would decode this recording's trace. */
int traces_can_decode(const struct prec_recording *recording, const struct itrace_options *options,
		      bool *ret, struct prec_error *err);

/* Add the decoded events, or a problem that says why not. Call it before the conversion begins. */
int traces_begin(struct traces *traces, struct conversion *conversion,
		 const struct itrace_options *options, struct prec_error *err);

void traces_free(struct traces *traces);

/* A line for --version. */
void traces_describe_build(struct prec_buf *out);

/* merge.c. These need a decoder. */

int traces_start(struct traces *traces, trace_sink *sink, void *context, struct prec_error *err);

/* Decode what came before @record, which the machine has not seen yet. */
int traces_reach(struct traces *traces, const struct prec_record *record, struct prec_error *err);

/* Decode what came after the last. */
int traces_finish(struct traces *traces, struct prec_error *err);

/* lanes.c */

/* Find the streams, and skim the records for what must be known beforehand. */
int lanes_survey(struct traces *traces, struct prec_error *err);

/* That of the CPU or the thread which wrote @record; or NULL. */
struct trace_lane *lanes_find(const struct traces *traces, const struct prec_record *record);
