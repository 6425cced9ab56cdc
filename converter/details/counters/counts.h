/* The `counts` table, and what the `metrics` view needs to know of each event. */
#pragma once

#include "converter/details/context/context.h"

struct counted_event;

struct counts {
	struct counted_event *events; /* One for each event. */
	/* The interval in hand. */
	uint64_t start_ns, end_ns;
	bool start_known;
	uint64_t unknown;
};

int counts_begin(struct counts *c, const struct detail_context *ctx, struct prec_error *err);

/* For PREC_RECORD_COUNT. */
int counts_interval(struct counts *c, struct detail_context *ctx, const struct prec_record *record,
		    struct prec_error *err);

/* For PERF_RECORD_READ: a thread's totals, as `perf record -s` stores them when it ends. */
int counts_thread_totals(struct counts *c, struct detail_context *ctx,
			 const struct prec_record *record, struct prec_error *err);

int counts_end(const struct counts *c, struct detail_context *ctx, struct prec_error *err);
void counts_deinit(struct counts *c);
