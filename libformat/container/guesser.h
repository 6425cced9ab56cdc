/*
 * Numbers and guesses in contexts, over the range coder (spec/container.md, 9.1 and 9.2). A context
 * has a list of the values that it has had. These too serve both directions, in bounded memory.
 */
#pragma once

#include "libformat/container/range_coder.h"

enum {
	GUESSER_USES = 25,
	BITS_OF_A_USE = 128,
	GUESSER_SLOTS = 1 << 16,
	DIGIT_SLOTS = 1 << 12,
	MAX_GUESSES = 16,
	MAX_GUESS_COUNT = 15,
	/* A number's digits below these are close to noise. */
	MODELLED_DIGITS = 2,
};

struct guess {
	uint64_t value;
	uint32_t next, count;
};

/* Zeroed, and then started by guesser_start(). */
struct guesser {
	struct range_coder coder;
	bool failed; /* Memory ran out. */
	/* Lists of these, most recent first. Number 0 is none. */
	struct guess *guesses;
	size_t guess_count, guess_capacity;
	uint32_t unused; /* A list of those that were dropped. */
	uint32_t lists[GUESSER_SLOTS];
	struct bit_odds bits[GUESSER_USES][BITS_OF_A_USE];
	struct digit_odds digits[DIGIT_SLOTS];
};

static inline void guesser_start(struct guesser *g, struct prec_buf *out, struct prec_cursor *in)
{
	range_coder_start(&g->coder, out, in);
	g->guess_count = 1;
}

CODER_INLINE uint64_t guesser_hash(uint64_t a, uint64_t b)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;

	return (a * odd + b) * odd;
}

/* Contexts that share a slot by chance only cost some bits. */
CODER_INLINE size_t slot_of(unsigned use, uint64_t key)
{
	return guesser_hash(key, use) >> 48;
}

/* @index is below BITS_OF_A_USE. */
CODER_INLINE bool code_flag(struct guesser *g, unsigned use, size_t index, bool flag)
{
	return code_bit(&g->coder, &g->bits[use][index], flag);
}

/* The low @count digits of @value, with odds for each after each run of those above it. */
static inline uint64_t code_tree(struct guesser *g, size_t slot, unsigned count, uint64_t value)
{
	uint64_t coded = 0;

	for (size_t node = 0; count--;) {
		unsigned digit = code_digit(&g->coder, &g->digits[(slot + node) % DIGIT_SLOTS],
					    (value >> DIGIT_BITS * count) % DIGITS);

		node = node * DIGITS + digit + 1;
		coded = coded * DIGITS + digit;
	}
	return coded;
}

/* Its length is a digit too, so one of 15 digits is given 16. */
static inline uint64_t code_number(struct guesser *g, unsigned use, unsigned key, uint64_t value)
{
	unsigned length = value ? DIGITS - __builtin_clzll(value) / DIGIT_BITS : 0;

	length = code_tree(g, slot_of(use, 32 * key), 1, MIN(length, DIGITS - 1));
	length += length == DIGITS - 1;
	unsigned high = MIN(length, MODELLED_DIGITS), low = length - high;
	uint64_t top =
		code_tree(g, slot_of(use, 32 * key + length), high, value >> DIGIT_BITS * low);

	return top << DIGIT_BITS * low | code_plain(&g->coder, low, value);
}

CODER_INLINE size_t odds_of_guess(const struct guess *guess, size_t rank)
{
	return 6 * (size_t)guess->count + 2 * MIN(rank, 2) + !guess->next;
}

/* Whether *@value is among those that the context has had. If not, code it and learn() it. */
CODER_INLINE bool guess(struct guesser *g, unsigned use, uint64_t key, uint64_t *value)
{
	uint32_t *first = &g->lists[slot_of(use, key)], *link = first;

	for (size_t rank = 0; *link; rank++) {
		uint32_t number = *link;
		struct guess *guess = &g->guesses[number];

		if (code_flag(g, use, odds_of_guess(guess, rank), guess->value == *value)) {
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
