/*
 * A hardware trace is what a PMU such as Intel PT writes into AUX rings. The bytes of one ring are
 * a stream, which is stored in pieces. Nothing here knows what they mean.
 */
#pragma once

#include "libformat/recording/definitions.h"

/* The numbers are those of a perf.data. */
enum prec_tracer {
	PREC_TRACER_UNKNOWN = 0,
	PREC_TRACER_INTEL_PT = 1,
	PREC_TRACER_INTEL_BTS = 2,
	PREC_TRACER_CORESIGHT = 3,
	PREC_TRACER_ARM_SPE = 4,
	PREC_TRACER_S390 = 5,
	PREC_TRACER_HISI_PTT = 6,
};

/* The words that describe Intel PT. An older perf.data ends sooner. */
enum prec_pt_word {
	PREC_PT_PMU_TYPE,
	PREC_PT_TIME_SHIFT,
	PREC_PT_TIME_MULT,
	PREC_PT_TIME_ZERO,
	PREC_PT_HAS_TIME_ZERO,
	PREC_PT_TSC_BIT, /* Those that end in BIT or BITS are masks of the attr's config. */
	PREC_PT_NORETCOMP_BIT,
	PREC_PT_SWITCHES, /* 0 none, 1 sched_switch, 2 SWITCH records, 3 SWITCH_CPU_WIDE records */
	PREC_PT_IS_SNAPSHOT,
	PREC_PT_IS_PER_CPU,
	PREC_PT_MTC_BIT,
	PREC_PT_MTC_PERIOD_BITS,
	PREC_PT_TSC_CTC_NUMERATOR,
	PREC_PT_TSC_CTC_DENOMINATOR,
	PREC_PT_CYC_BIT,
	PREC_PT_MAX_NONTURBO_RATIO,
	PREC_PT_FILTER_LENGTH, /* The filter's text follows, with a NUL, in whole words. */
};

/* What a decoder needs from the PMU, as the fact PREC_FACT_TRACER has it. */
struct prec_tracer_info {
	uint32_t kind; /* An enum prec_tracer. */
	uint64_t *words;
	size_t count;
};

/* Returns 1, 0 if the recording has no such fact, or -1. The caller frees `words`. */
int prec_tracer_read(const struct prec_definitions *defs, struct prec_tracer_info *ret,
		     struct prec_error *err);

/* The text of that fact, for the caller to free; NULL if out of memory. */
char *prec_tracer_text(const struct prec_tracer_info *info);

/* 0 past the last. */
static inline uint64_t prec_tracer_word(const struct prec_tracer_info *info, size_t index)
{
	return index < info->count ? info->words[index] : 0;
}

/* "Intel PT" and so on. */
const char *prec_tracer_name(uint32_t kind);

enum {
	/* A longer read of a ring is split. */
	PREC_TRACE_PIECE_BYTES = 256 << 10,
};

/* Bits of a piece's flags. */
enum {
	/* It was read together with the stream's previous piece, so a packet can straddle them. */
	PREC_TRACE_JOINED = 1 << 0,
	/*
	 * It begins a snapshot, so it need not start at a packet. In a perf.data, a snapshot can
	 * repeat part of the one before, and its offset says nothing of that.
	 */
	PREC_TRACE_SNAPSHOT = 1 << 1,
	/* Trace before it was overwritten: at least the bytes that its offset skips. */
	PREC_TRACE_OVERWRITTEN = 1 << 2,
};

struct prec_trace_head {
	uint32_t stream;  /* The number of its ring. */
	int32_t cpu, tid; /* That the ring follows. The tid counts only if the CPU is -1. */
	uint32_t flags;
	/*
	 * In the stream, as PERF_RECORD_AUX counts. perf pads a read with zeros to a multiple of 8,
	 * so the next piece can start up to 7 bytes before this one's end.
	 */
	uint64_t offset;
	uint64_t time; /* When it was read. In a perf.data, that of the latest record so far. */
	uint64_t reference; /* That instant on the tracer's own clock, such as the TSC; or 0. */
};
