/*
 * A reason to distrust a result, and the kinds that there are. A kind is text, since a recording
 * can bring kinds that a later version added.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct prec_problem {
	const char *kind;
	const char *subject; /* May be NULL. */
	const char *message; /* With the remedy. */
	uint64_t count;
};

enum prec_problem_kind {
#define KIND(name, traits) PREC_KIND_##name,
#include "libformat/recording/problem_kinds.def"
#undef KIND
};

/* The text of a kind. One that problem_kinds.def lacks does not compile. */
#define PREC_KIND(name) ((void)PREC_KIND_##name, #name)

enum prec_problem_traits {
	PREC_FLAW = 1 << 0,  /* It is the recording's status. */
	PREC_FAULT = 1 << 1, /* It shows damage, which in a perf.data no checksum does. */
	PREC_OMITS = 1 << 2, /* It counts things that a reader passes over. */
	/* Data is missing or an option had no effect, and no recorder has said so already. */
	PREC_WARNS = 1 << 3,
};

/* An unknown kind has no traits. */
bool prec_problem_is(const struct prec_problem *problem, enum prec_problem_traits trait);
