/*
 * The one table of sample fields, in the order in which the kernel writes them. It is in a header
 * so that the compiler can unroll the parser over it.
 */
#pragma once

#include "libformat/record/sample.h"

enum sample_shape {
	SHAPE_NUMBER,  /* A word. */
	SHAPE_ADDRESS, /* A word that reads best in hex. */
	SHAPE_TID,
	SHAPE_CPU,
	SHAPE_READ,
	SHAPE_CALLCHAIN,
	SHAPE_RAW,
	SHAPE_BRANCHES,
	SHAPE_REGS,
	SHAPE_STACK,
	SHAPE_AUX,
};

static const struct sample_field {
	uint64_t bits;
	const char *name;
	enum sample_shape shape;
	size_t member; /* Its offset in struct prec_sample. */
} sample_fields[PREC_SAMPLE_MAX_FIELDS] = {
/* clang-format off */
#define FIELD(bits, name, shape) { bits, #name, SHAPE_##shape, offsetof(struct prec_sample, name) }
	/* clang-format on */
	FIELD(PERF_SAMPLE_IDENTIFIER, identifier, NUMBER),
	FIELD(PERF_SAMPLE_IP, ip, ADDRESS),
	FIELD(PERF_SAMPLE_TID, tid, TID),
	FIELD(PERF_SAMPLE_TIME, time, NUMBER),
	FIELD(PERF_SAMPLE_ADDR, addr, ADDRESS),
	FIELD(PERF_SAMPLE_ID, id, NUMBER),
	FIELD(PERF_SAMPLE_STREAM_ID, stream_id, NUMBER),
	FIELD(PERF_SAMPLE_CPU, cpu, CPU),
	FIELD(PERF_SAMPLE_PERIOD, period, NUMBER),
	FIELD(PERF_SAMPLE_READ, read, READ),
	FIELD(PERF_SAMPLE_CALLCHAIN, callchain, CALLCHAIN),
	FIELD(PERF_SAMPLE_RAW, raw, RAW),
	FIELD(PERF_SAMPLE_BRANCH_STACK, branches, BRANCHES),
	FIELD(PERF_SAMPLE_REGS_USER, regs_user, REGS),
	FIELD(PERF_SAMPLE_STACK_USER, stack, STACK),
	FIELD(PERF_SAMPLE_WEIGHT | PREC_SAMPLE_WEIGHT_STRUCT, weight, NUMBER),
	FIELD(PERF_SAMPLE_DATA_SRC, data_src, ADDRESS),
	FIELD(PERF_SAMPLE_TRANSACTION, transaction, ADDRESS),
	FIELD(PERF_SAMPLE_REGS_INTR, regs_intr, REGS),
	FIELD(PERF_SAMPLE_PHYS_ADDR, phys_addr, ADDRESS),
	FIELD(PERF_SAMPLE_CGROUP, cgroup, NUMBER),
	FIELD(PREC_SAMPLE_DATA_PAGE_SIZE, data_page_size, NUMBER),
	FIELD(PREC_SAMPLE_CODE_PAGE_SIZE, code_page_size, NUMBER),
	FIELD(PERF_SAMPLE_AUX, aux, AUX),
#undef FIELD
};

/* A trailer has these fields in the table's order, and then the identifier. */
#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU)

#define for_each_sample_field(field, mask)                                \
	for (const struct sample_field *(field) = sample_fields;          \
	     (field) < sample_fields + PREC_SAMPLE_MAX_FIELDS; (field)++) \
		if ((field)->bits & (mask))

static inline const void *sample_member(const struct prec_sample *sample,
					const struct sample_field *field)
{
	return (const uint8_t *)sample + field->member;
}
