/* The `sample_counts` table: counters that were read with a sample. */
#pragma once

#include "converter/details/context/context.h"

struct sample_counts {
	struct prec_map
		owners; /* The last readings of each thread's counters, and the shared ones. */
	bool began_midway;
	uint64_t unknown;
};

void sample_counts_begin(struct sample_counts *s, const struct detail_context *ctx);

/* For a sample that has PERF_SAMPLE_READ. */
int sample_counts_sample(struct sample_counts *s, struct detail_context *ctx,
			 const struct prec_record *record, int64_t sample_id,
			 struct prec_error *err);

/* For a FORK record. */
int sample_counts_fork(struct sample_counts *s, const struct prec_record *record,
		       struct prec_error *err);

void sample_counts_exit(struct sample_counts *s, int32_t tid);
int sample_counts_end(const struct sample_counts *s, struct detail_context *ctx,
		      struct prec_error *err);
void sample_counts_deinit(struct sample_counts *s);

/* The event whose counter is entry @index of @read, which @record carries; -1 if unknown. */
int64_t event_of_reading(const struct detail_context *ctx, const struct prec_record *record,
			 const struct prec_read *read, size_t index);
