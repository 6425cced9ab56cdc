/* What the two halves of a user part's coder share: one models the part, the other copies it. */
#pragma once

#include "libformat/container/guesser.h"
#include "libformat/container/user_part.h"

enum {
	MAX_USER_REGISTERS = 64,
	MAX_USER_CHAIN = 8192,
	/* A word that points less far up than this is coded by its distance. */
	POINTER_REACH = 1 << 16,
	STEP_BITS = 16,
	PAGE_SHIFT = 8,
};

/* A register that points into the stack is coded as this plus its distance from the pointer. */
#define REGISTER_POINTS (1ull << 63)

/* What seldom changes from one sample to the next. */
struct user_shape {
	uint16_t size;
	uint8_t word_size, abi, register_count;
	uint8_t sp, ip, fp; /* Positions among the registers; that of fp may be past them. */
};

/* A kept word, and the context that it leaves for the next one inwards. */
struct user_word {
	uint64_t address, value;
	uint64_t trail;		     /* A hash of the last three words, wherever they lay. */
	uint64_t code, code_address; /* Of the last word that did not point up the stack. */
	uint64_t pointer;	     /* The last that did. */
};

struct prec_user_coder {
	struct user_shape shape;
	uint64_t top; /* Where the copy ends. */
	uint64_t registers[MAX_USER_REGISTERS];
	/* Word 0 stands for the top. The others follow, outermost first. */
	struct user_word *words;
	size_t word_count, word_capacity;
	size_t shared; /* How many words are taken over from the last part. */
	uint64_t *chain, *expected;
	size_t chain_count, chain_capacity, expected_capacity;

	/* The last part's shape and top, as they were coded. */
	uint64_t last_shape, last_top;
	/* For an encoder: how many words were really unchanged, now and at least of late. */
	size_t unchanged, least_unchanged, parts;
	struct guesser guesser;
};

/* Encode the part that @coder holds, or decode one into it. False if it is malformed. */
bool prec_user_model_code(struct prec_user_coder *coder, uint64_t thread);
