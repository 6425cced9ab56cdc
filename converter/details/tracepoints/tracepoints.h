/* Raw payloads: a tracepoint's become rows of its table, and the others blobs. */
#pragma once

#include "converter/details/context/context.h"
#include "converter/details/tracepoints/trace_format.h"

struct tracepoint;

/* A zeroed one is ready for tracepoints_begin(), or for tracepoints_deinit(). */
struct tracepoints {
	struct tracepoint *items; /* One for each event. */
	size_t count;
	struct prec_buf arrays; /* The JSON of the row in hand. */
};

int tracepoints_begin(struct tracepoints *t, struct detail_context *ctx, struct prec_error *err);

/* The format of event number @event; NULL if it has no usable one. */
const struct trace_format *tracepoints_format(const struct tracepoints *t, size_t event);

/* For a sample that has PERF_SAMPLE_RAW. */
int tracepoints_sample(struct tracepoints *t, struct detail_context *ctx,
		       const struct prec_record *record, int64_t sample_id, struct prec_error *err);

int tracepoints_end(const struct tracepoints *t, struct detail_context *ctx,
		    struct prec_error *err);
void tracepoints_deinit(struct tracepoints *t);
