/* The fields of a sample that need nothing but the sample, each written to its table. */
#pragma once

#include "converter/details/context/context.h"

#define MEMORY_FIELDS (PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_DATA_SRC)
#define REGISTER_FIELDS (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR)
#define RARE_FIELDS                                                                        \
	(PERF_SAMPLE_STREAM_ID | PREC_SAMPLE_CODE_PAGE_SIZE | PREC_SAMPLE_DATA_PAGE_SIZE | \
	 PREC_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_BRANCH_STACK)

/* Call each only for a sample that has one of its fields. */
int branches_sample(struct detail_context *ctx, const struct prec_sample *sample,
		    const struct sample_keys *keys, struct prec_error *err);
int memory_sample(struct detail_context *ctx, const struct prec_sample *sample,
		  const struct sample_keys *keys, struct prec_error *err);
int registers_sample(struct detail_context *ctx, const struct prec_record *record,
		     int64_t sample_id, struct prec_error *err);
int rare_fields_sample(struct detail_context *ctx, const struct prec_sample *sample,
		       int64_t sample_id, struct prec_error *err);
