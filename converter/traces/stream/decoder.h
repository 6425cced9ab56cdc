/*
 * What a decoder of hardware traces is, and what it is given. The merge advances each stream in
 * time order with the others and with the recording's records, all on the machine's thread. So
 * whenever a decoder runs, `conversion->machine` is as it was at that point of the trace.
 */
#pragma once

#include "converter/ids/conversion.h"
#include "converter/traces/stream/cursor.h"
#include "converter/traces/stream/itrace.h"
#include "libformat/record/ticks.h"

#define TRACE_ENDED UINT64_MAX

struct trace_stream {
	struct trace_cursor cursor;
	int32_t cpu;	  /* -1 if it follows a thread. */
	int32_t pid, tid; /* What it is tracing now; -1 if that is not known. */
	uint64_t next_ns; /* See `advance`. At first 0. */
	void *state;	  /* The decoder's `stream_size` bytes, zeroed at first. */
};

/* Takes a record that a decoder made, and copies all that it points to. */
typedef int trace_sink(void *context, const struct prec_record *record, struct prec_error *err);

struct trace_context {
	struct conversion *conversion;
	const struct itrace_options *options;
	struct prec_tracer_info info;
	struct prec_attr
		attr; /* The tracer's; zeros if the recording does not say which that is. */
	void *state;  /* The decoder's `state_size` bytes, zeroed at first. */

	/* From the fact `time_conv`, or zeros. A decoder's `begin` may know better. */
	struct prec_ticks ticks;
	/*
	 * `begin` sets it if the trace has timestamps that `ticks` can turn into times. Without, a
	 * stream is decoded bit by bit, as the records announce its bytes, and its samples have no
	 * time. The cursor's limit sees to that.
	 */
	bool is_timed;

	/* The merge's own. */
	trace_sink *sink;
	void *sink_context;
	uint64_t now_ns;		   /* Of the last record, made or read. */
	uint64_t trusted_from, trusted_to; /* Both included. */
	bool is_doubtful;		   /* The stretch in hand, of an untimed trace. */
};

/* The functions return 0 or -1. Bad trace is no failure, but a problem of the recording. */
struct trace_decoder {
	unsigned letters; /* Those that it can make something for. */
	size_t state_size, stream_size;

	/* Add the events, and set `is_timed`. The conversion has not begun, so it has no machine.
	 */
	int (*begin)(struct trace_context *ctx, struct prec_error *err);

	/*
	 * Decode all that happened before @until, and set `next_ns` to the time of what comes next,
	 * which is @until or later; or to TRACE_ENDED once the cursor gives 0. An untimed trace
	 * always gets TRACE_ENDED for @until, and is called again when its cursor has more.
	 */
	int (*advance)(struct trace_context *ctx, struct trace_stream *stream, uint64_t until,
		       struct prec_error *err);

	/* These may be NULL. A record says that the stream's thread has just got its CPU. */
	int (*switched)(struct trace_context *ctx, struct trace_stream *stream,
			struct prec_error *err);
	/* It comes when all streams have ended, and may still emit. */
	int (*end)(struct trace_context *ctx, struct prec_error *err);
	/* Free what the states point to. They are called after a failure too, and in this order. */
	void (*free_stream)(struct trace_stream *stream);
	void (*free)(struct trace_context *ctx);
};

/*
 * In `begin`: add an event for decoded samples, and return its number or -1. Set its name, as perf
 * has it, and its attr's type, config and sample_type. Its modes are the tracer's.
 */
int trace_add_event(struct trace_context *ctx, const struct prec_event *event,
		    struct prec_error *err);

/*
 * Send a sample through the machine, the walker and the commit. Set its `event`, its `misc` and its
 * `sample`, whose `fields` may be fewer than the event's. It gets the rest here: the stream's CPU,
 * and no time if the trace has none. Its chain, raw data and branches are copied.
 */
int trace_emit(struct trace_context *ctx, const struct trace_stream *stream,
	       struct prec_record *record, struct prec_error *err);

/*
 * Whether the machine knows the mappings of @time_ns, which is now. It does not before a rotated
 * file's start, in a hole, or after the last record of a recording that is cut. Make nothing of
 * such trace, and count it with trace_count_untrusted().
 */
static inline bool trace_is_trusted(const struct trace_context *ctx, uint64_t time_ns)
{
	return !ctx->conversion->machine.open_holes &&
	       (ctx->is_timed ? time_ns >= ctx->trusted_from && time_ns <= ctx->trusted_to
			      : !ctx->is_doubtful);
}

int trace_count_untrusted(struct trace_context *ctx, uint64_t bytes, struct prec_error *err);

/* Count a problem, such as trace_error or trace_without_code. The first message of a subject stays.
 */
#define TRACE_PROBLEM(ctx, err, kind, subject, count, ...)                                         \
	prec_recording_problem((ctx)->conversion->recording, err, PREC_KIND(kind), subject, count, \
			       __VA_ARGS__)
