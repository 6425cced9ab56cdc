/*
 * An adaptive binary range coder, with lists of the values that each context has had
 * (spec/container.md, 9.1 and 9.2).
 *
 * Each function serves both directions, so that the two cannot drift apart. It takes the value to
 * encode, which a decoder ignores, and gives back the value that was coded. Any input decodes to
 * something, in bounded memory. It is all inline, since a sample takes dozens of decisions.
 */
#pragma once

#include "libformat/base/buf.h"

#include <sys/param.h>

#define GUESSER_INLINE static inline __attribute__((always_inline))

enum {
	GUESSER_SLOTS = 1 << 16,
	MAX_GUESSES = 16,
	MAX_GUESS_COUNT = 255,
	MAX_ODDS_SEEN = 62,
	/* A number's bits below these are close to noise. */
	MODELLED_BITS = 8,
	RANGE_BYTES = 4,
	EVEN_ODDS = 1 << 15,
};

struct odds {
	int16_t lean; /* The chance of a 1, in 65536ths, above one half. */
	uint16_t seen;
};

struct guess {
	uint64_t value;
	uint32_t next, count;
};

/* Zeroed, and then started by guesser_start(). */
struct guesser {
	struct prec_buf *out;	/* NULL in a decoder. */
	struct prec_cursor *in; /* NULL in an encoder. */
	uint32_t range;
	uint32_t code; /* The encoder's: the low end of the range. */
	bool failed;   /* Memory ran out. */
	/* Lists of these, most recent first. Number 0 is none. */
	struct guess *guesses;
	size_t guess_count, guess_capacity;
	uint32_t unused; /* A list of those that were dropped. */
	uint32_t lists[GUESSER_SLOTS];
	struct odds odds[GUESSER_SLOTS];
};

GUESSER_INLINE uint64_t guesser_hash(uint64_t a, uint64_t b)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;

	return (a * odd + b) * odd;
}

GUESSER_INLINE unsigned bit_length(uint64_t number)
{
	return number ? 64 - __builtin_clzll(number) : 0;
}

static inline void shift_byte(struct guesser *g)
{
	if (g->out)
		prec_buf_u8(g->out, g->code >> 24);
	g->code = g->code << 8 | (g->out ? 0 : prec_cursor_u8(g->in));
}

static inline void guesser_start(struct guesser *g, struct prec_buf *out, struct prec_cursor *in)
{
	g->out = out;
	g->in = in;
	g->range = UINT32_MAX;
	g->guess_count = 1;
	for (size_t i = 0; in && i < RANGE_BYTES; i++)
		shift_byte(g);
}

/* For an encoder. */
static inline void guesser_finish(struct guesser *g)
{
	for (size_t i = 0; i < RANGE_BYTES; i++)
		shift_byte(g);
}

static inline void carry(struct prec_buf *out)
{
	for (size_t at = out->size; at && !++out->data[at - 1];)
		at--;
}

/* No branch depends on the bit, which the processor could seldom predict. */
GUESSER_INLINE bool code_with_chance(struct guesser *g, uint32_t chance, bool bit)
{
	uint32_t bound = (uint64_t)g->range * chance >> 16;

	bit = g->out ? bit : g->code < bound;
	uint32_t if_zero = (uint32_t)bit - 1;

	if (!g->out)
		g->code -= bound & if_zero;
	else if (__builtin_add_overflow(g->code, bound & if_zero, &g->code))
		carry(g->out);
	g->range = bound + ((g->range - 2 * bound) & if_zero);
	for (; g->range < 1 << 24; g->range <<= 8)
		shift_byte(g);
	return bit;
}

GUESSER_INLINE size_t slot_of(unsigned use, uint64_t key)
{
	return guesser_hash(key, use) >> 48;
}

/* Contexts that share a slot by chance only cost some bits. */
GUESSER_INLINE bool code_bit(struct guesser *g, size_t slot, bool bit)
{
	struct odds *odds = &g->odds[slot % GUESSER_SLOTS];
	uint32_t chance = EVEN_ODDS + odds->lean, seen = odds->seen;
	unsigned shift = bit_length(seen + 2) - 1;

	bit = code_with_chance(g, chance, bit);
	uint32_t up = (2 * EVEN_ODDS - chance) >> shift, down = chance >> shift;

	chance += ((up + down) & -(uint32_t)bit) - down;
	*odds = (struct odds){ (int16_t)((int32_t)chance - EVEN_ODDS),
			       seen + (seen < MAX_ODDS_SEEN) };
	return bit;
}

/* The low @count bits of @value. */
static inline uint64_t code_plain(struct guesser *g, unsigned count, uint64_t value)
{
	uint64_t coded = 0;

	while (count--)
		coded = coded << 1 | code_with_chance(g, EVEN_ODDS, value >> count & 1);
	return coded;
}

/* The same, with odds for each bit after each run of those above it. */
static inline uint64_t code_tree(struct guesser *g, size_t slot, unsigned count, uint64_t value)
{
	size_t node = 1;

	for (unsigned i = count; i--;)
		node = node << 1 | code_bit(g, slot + node, value >> i & 1);
	return node - ((size_t)1 << count);
}

static inline uint64_t code_number(struct guesser *g, unsigned use, uint64_t value)
{
	size_t slot = slot_of(use, 0);
	unsigned length = 0;

	while (length < 64 && code_bit(g, slot + length, value >> length))
		length++;
	if (length < 2)
		return length;
	unsigned high = MIN(length - 1, MODELLED_BITS), low = length - 1 - high;
	uint64_t top = code_tree(g, slot_of(use, length), high, value >> low);

	return (top | 1ull << high) << low | code_plain(g, low, value);
}

GUESSER_INLINE size_t odds_of_guess(const struct guess *guess, size_t rank)
{
	return 6 * (size_t)bit_length(guess->count) + 2 * MIN(rank, 2) + !guess->next;
}

/* Whether *@value is among those that the context has had. If not, code it and learn() it. */
GUESSER_INLINE bool guess(struct guesser *g, unsigned use, uint64_t key, uint64_t *value)
{
	uint32_t *first = &g->lists[slot_of(use, key)], *link = first;

	for (size_t rank = 0; *link; rank++) {
		uint32_t number = *link;
		struct guess *guess = &g->guesses[number];

		if (code_bit(g, slot_of(use, 0) + odds_of_guess(guess, rank),
			     guess->value == *value)) {
			*value = guess->value;
			guess->count += guess->count < MAX_GUESS_COUNT;
			*link = guess->next;
			guess->next = *first;
			*first = number;
			return true;
		}
		if (rank < MAX_GUESSES - 1) {
			link = &guess->next;
		} else {
			*link = guess->next;
			guess->next = g->unused;
			g->unused = number;
		}
	}
	return false;
}

/* Returns @value. */
static inline uint64_t learn(struct guesser *g, unsigned use, uint64_t key, uint64_t value)
{
	uint32_t *first = &g->lists[slot_of(use, key)], number = g->unused;

	if (number) {
		g->unused = g->guesses[number].next;
	} else if (prec_grow(g->guesses, g->guess_capacity, g->guess_count + 1)) {
		number = g->guess_count++;
	} else {
		g->failed = true;
		return value;
	}
	g->guesses[number] = (struct guess){ value, *first, 1 };
	*first = number;
	return value;
}
