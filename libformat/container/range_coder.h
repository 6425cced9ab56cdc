/*
 * A range coder of bits and hexadecimal digits, with odds that adapt (spec/container.md, 9.1).
 *
 * Each function serves both directions, so that the two cannot drift apart. It takes the value to
 * encode, which a decoder ignores, and gives back the value that was coded. Any input decodes to
 * something. It is all inline, since a sample takes hundreds of steps.
 */
#pragma once

#include "libformat/base/buf.h"

#include <sys/param.h>

#define CODER_INLINE static inline __attribute__((always_inline))

enum {
	DIGIT_BITS = 4,
	DIGITS = 1 << DIGIT_BITS,
	EVEN_ODDS = 1 << 15,
	SHARE_BITS = 15,
	ALL_SHARES = (1 << SHARE_BITS) - 1,
	/* How far odds move towards what has just come, in 65536ths. */
	FIRST_WEIGHT = 20480,
	LAST_WEIGHT = 768,
};

struct range_coder {
	struct prec_buf *out;	/* NULL in a decoder. */
	struct prec_cursor *in; /* NULL in an encoder. */
	uint64_t range;
	uint64_t code; /* The encoder's: the low end of the range. */
};

/* Both kinds of odds are even when they are zeroed. */
struct bit_odds {
	int16_t lean; /* The chance of a 1, in 65536ths, above one half. */
	int16_t age;  /* By how much its weight has fallen. */
};

/* How far each digit's share begins above an even start. That of 0 cannot, so it holds the age. */
struct digit_odds {
	int16_t leans[DIGITS];
};

static inline void shift_bytes(struct range_coder *c, size_t count)
{
	for (; count--; c->range <<= 8) {
		if (c->out)
			prec_buf_u8(c->out, c->code >> 56);
		c->code = c->code << 8 | (c->out ? 0 : prec_cursor_u8(c->in));
	}
}

static inline void range_coder_start(struct range_coder *c, struct prec_buf *out,
				     struct prec_cursor *in)
{
	*c = (struct range_coder){ .out = out, .in = in };
	if (in)
		shift_bytes(c, sizeof(c->code));
	c->range = UINT64_MAX;
}

/* For an encoder. */
static inline void range_coder_finish(struct range_coder *c)
{
	shift_bytes(c, sizeof(c->code));
}

static inline void carry(struct prec_buf *out)
{
	for (size_t at = out->size; at && !++out->data[at - 1];)
		at--;
}

CODER_INLINE void narrow(struct range_coder *c, uint64_t start, uint64_t size)
{
	if (!c->out)
		c->code -= start;
	else if (__builtin_add_overflow(c->code, start, &c->code))
		carry(c->out);
	c->range = size;
	if (__builtin_expect(size <= UINT32_MAX, 0))
		shift_bytes(c, 4);
}

/* The weight falls as one over the number of uses would, without a division. */
CODER_INLINE int16_t older(int16_t age)
{
	int weight = FIRST_WEIGHT - age;

	return (int16_t)MIN(age + (weight * weight >> 16), FIRST_WEIGHT - LAST_WEIGHT);
}

/* No branch depends on the bit, which the processor could seldom predict. */
CODER_INLINE bool code_bit(struct range_coder *c, struct bit_odds *odds, bool bit)
{
	uint64_t bound = (c->range >> 16) * (uint32_t)(EVEN_ODDS + odds->lean);

	bit = c->out ? bit : c->code < bound;
	uint64_t if_zero = (uint64_t)bit - 1;
	int aim = (2 * bit - 1) * (EVEN_ODDS - 1);

	narrow(c, bound & if_zero, bound + ((c->range - 2 * bound) & if_zero));
	*odds = (struct bit_odds){
		(int16_t)(odds->lean + ((aim - odds->lean) * (FIRST_WEIGHT - odds->age) >> 16)),
		older(odds->age)
	};
	return bit;
}

/* Compilers make vector instructions of these loops, so a digit costs little more than a bit. */
static inline unsigned code_digit(struct range_coder *c, struct digit_odds *odds, unsigned value)
{
	static const int16_t digits[DIGITS] = {
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	};
	int16_t starts[DIGITS + 1], age = odds->leans[0], digit = (int16_t)value;
	int16_t weight = (int16_t)(FIRST_WEIGHT - age);
	uint64_t unit = c->range >> SHARE_BITS;

	for (size_t i = 0; i < DIGITS; i++)
		starts[i] = (int16_t)((odds->leans[i] & -!!digits[i]) +
				      digits[i] * (ALL_SHARES / DIGITS));
	starts[DIGITS] = ALL_SHARES;
	if (!c->out) {
		int16_t point = (int16_t)(c->code / unit & ALL_SHARES);

		digit = DIGITS - 1;
		for (size_t i = 0; i < DIGITS; i++)
			digit = (int16_t)(digit - (starts[i] > point));
	}
	narrow(c, unit * starts[digit], unit * (starts[digit + 1] - starts[digit]));
	for (size_t i = 0; i < DIGITS; i++) {
		int16_t way = (int16_t)(digits[i] + (-(digits[i] > digit) & (ALL_SHARES - DIGITS)) -
					starts[i]);

		odds->leans[i] = (int16_t)(odds->leans[i] + (way * weight >> 16));
	}
	odds->leans[0] = older(age);
	return digit;
}

/* The low @count digits of @value, which are as good as noise. */
static inline uint64_t code_plain(struct range_coder *c, unsigned count, uint64_t value)
{
	uint64_t coded = 0;

	while (count--) {
		uint64_t unit = c->range / DIGITS;
		uint64_t digit = (c->out ? value >> DIGIT_BITS * count : c->code / unit) % DIGITS;

		narrow(c, unit * digit, unit);
		coded = coded * DIGITS + digit;
	}
	return coded;
}
