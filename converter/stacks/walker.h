/*
 * From a sample to its frames: joins its ip, the kernel's chain, a deferred chain and the frames
 * unwound from a stack copy, and names each. The result depends on the request alone, and has no
 * ids. A walker holds only caches, and belongs to one thread; any number may run at once.
 */
#pragma once

#include "converter/stacks/flaws.h"
#include "converter/unwind/unwind.h"

/* A sample, and all else that its stack depends on. */
struct stack_request {
	const struct prec_record *record;
	const struct prec_event *event;
	struct address_view view;
	struct prec_words deferred;
	struct unwind_result unwound; /* Zero, or what walker_unwind() has made it. */
};

/*
 * Requests with the same hash have the same stack, unless that depends on the time. The odds of a
 * collision among a million are below 1 in 10^16.
 */
struct chain_hash {
	uint32_t words[3]; /* The last is never 0. */
};

/* It is valid until the walker's next call. */
struct sample_stack {
	const struct resolved_site *sites; /* Innermost first. */
	size_t count;			   /* 0 if the sample has no addresses at all. */
	/* So many of those after the first are where a precise event had skidded to: no callers. */
	size_t skidded;
	struct flaw_verdict verdict;
	bool hit_depth_limit, depends_on_time;
};

/* To begin, zero it and set the first, and the resolver's scope. */
struct stack_walker {
	const char *arch;
	struct site *sites;
	size_t site_count, site_capacity;
	struct resolved_site *resolved;
	size_t resolved_capacity;
	struct resolver resolver;
	struct unwinder unwinder;
};

/* Unwind the sample's stack copy, if it has one. The frames last until the next call of this. */
int walker_unwind(struct stack_walker *walker, struct stack_request *request,
		  struct prec_error *err);

struct chain_hash walker_hash(const struct stack_request *request);

int walker_frames(struct stack_walker *walker, const struct stack_request *request,
		  struct sample_stack *ret, struct prec_error *err);

void walker_free(struct stack_walker *walker);
