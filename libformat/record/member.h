/* Reaching a struct's integer members from a table, by offset and size. */
#pragma once

#include "libformat/base/bytes.h"

struct prec_member {
	uint16_t offset, size;
};

#define PREC_MEMBER(type, name)                                 \
	{                                                       \
		offsetof(type, name), sizeof(((type *)0)->name) \
	}

static inline uint64_t prec_member_get(const void *object, struct prec_member member)
{
	return prec_load((const uint8_t *)object + member.offset, member.size,
			 PREC_HOST_BIG_ENDIAN);
}

static inline void prec_member_set(void *object, struct prec_member member, uint64_t value)
{
	prec_store((uint8_t *)object + member.offset, member.size, value, PREC_HOST_BIG_ENDIAN);
}

/*
 * Where a bit-field lies in its word, given its place under a little-endian compiler. Big-endian
 * compilers allocate from the top.
 */
static inline unsigned prec_bit_shift(unsigned bit, unsigned bits, bool big_endian)
{
	return big_endian ? 64 - bit - bits : bit;
}

static inline uint64_t prec_bit_field(uint64_t word, unsigned bit, unsigned bits, bool big_endian)
{
	return word >> prec_bit_shift(bit, bits, big_endian) & ((1ull << bits) - 1);
}
