/*
 * From a sample to its stack: joins its ip, the kernel's chain, a deferred chain and the frames
 * unwound from a stack copy, and remembers the result for each distinct chain.
 */
#pragma once

#include "converter/ids/known.h"
#include "converter/ids/tallies.h"
#include "converter/stacks/resolver.h"

/* To begin, zero it and set the first four. */
struct chains {
	struct resolver *resolver;
	struct tree *tree;
	struct tallies *tallies;
	const char *arch;

	struct unwinder *unwinder;
	struct known known;
	struct site *sites;
	size_t site_count, site_capacity;
	uint32_t *frames;
	size_t frame_count, frame_capacity;
};

struct chain_input {
	const struct prec_record *record;
	const struct prec_event *event;
	const struct process *process; /* It owns its space; or NULL. */
	struct prec_words deferred;
	bool is_expected;
	struct chain_hash hash; /* If so. */
};

#define NO_TALLY UINT32_MAX

/*
 * Start fetching what chains_find() will read for a sample without a stack copy. The machine must
 * not change between the two.
 */
void chains_expect(struct chains *chains, struct chain_input *input);

/* The index of the tally of a sample's stack; NO_TALLY if it has no addresses at all. */
int chains_find(struct chains *chains, const struct chain_input *input, uint32_t *ret,
		struct prec_error *err);

void chains_free(struct chains *chains);
