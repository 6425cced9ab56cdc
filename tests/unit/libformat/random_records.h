/* Random attrs and records for property tests. Each is decided by the seed that it is given. */
#pragma once

#include "libformat/record/record.h"
#include "tests/unit/unit.h"

/* From 0 to @bound - 1. */
static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
	return unit_random(seed) % bound;
}

/* Any sample_type, read_format and register masks. */
struct prec_attr random_attr(uint64_t *seed);

/* What a sample borrows from. */
struct sample_storage {
	uint64_t read[32], chain[24], branches[12], counters[4], regs[2][64], simd[2][10];
	uint64_t stack[64], raw[8], aux[4];
};

/* Values repeat often, as real ones do, so that an encoder's every path is taken. */
struct prec_sample random_sample(const struct prec_attr *attr, struct sample_storage *storage,
				 uint64_t *seed);

/* Every field that a visitor is shown, as text for the caller to free. */
char *spell_sample(const struct prec_sample *sample);
char *spell_record(const struct prec_record *record);
