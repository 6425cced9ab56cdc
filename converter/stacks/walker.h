/*
 * From a sample to its frames: joins its ip, the kernel's chain, a deferred chain and the frames
 * from a stack copy or from branch records, and names each. The result depends on the request
 * alone, and has no ids. A walker holds only caches, and belongs to one thread; any number may run
 * at once.
 */
#pragma once

#include "converter/stacks/resolver.h"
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
	enum unwind_status status;
	const struct resolved_site *culprit; /* The first with a gap, or else the last. */
	bool is_probed;			     /* A uretprobe has replaced a return address. */
	bool depends_on_time;
};

/* What holds for a whole recording. */
struct walker_settings {
	const char *arch;
	bool raw_chains; /* Take the kernel's chains as they are, in place of anything better. */
	bool probes_add_caller; /* At a function's usual first instruction, as from Linux 6.12 on.
				 */
};

struct walker_settings walker_settings_of(const struct prec_definitions *defs, bool raw_chains);

/* To begin, zero it and set the first, and the resolver's scope. */
struct stack_walker {
	struct walker_settings settings;
	struct site *sites;
	size_t site_count, site_capacity;
	size_t chain_depth; /* How many addresses the kernel's chain has. */
	struct resolved_site *resolved;
	size_t resolved_capacity;
	struct resolver resolver;
	struct unwinder unwinder;
};

/* Take what frames a sample's registers, copy or branches give. They last until the next call. */
int walker_unwind(struct stack_walker *walker, struct stack_request *request,
		  struct prec_error *err);

struct chain_hash walker_hash(const struct stack_request *request);

int walker_frames(struct stack_walker *walker, const struct stack_request *request,
		  struct sample_stack *ret, struct prec_error *err);

void walker_free(struct stack_walker *walker);
