/*
 * From a sample to its frames: joins its ip, the kernel's chain, a deferred chain and the frames
 * from a stack copy or from branch records, names each, and adds those of an interpreter. The
 * result depends on the request alone, and has no ids. A walker holds only caches, and belongs to
 * one thread; any number may run at once.
 */
#pragma once

#include "converter/stacks/interleave.h"

/*
 * Requests with the same hash have the same stack, unless that depends on the time. The odds of a
 * collision among a million are below 1 in 10^16.
 */
struct __attribute__((packed, aligned(4))) chain_hash {
	uint64_t low;
	uint32_t high; /* Never 0. */
};

struct walker_settings walker_settings_of(const struct prec_definitions *defs, bool raw_chains);

/* To begin, zero it and set the first, and the resolver's scope. */
struct stack_walker {
	struct walker_settings settings;
	struct site_list list;
	struct resolved_site *resolved;
	size_t resolved_capacity;
	struct interleaved_sites interleaved;
	struct shortcuts *shortcuts; /* Its user's, a large array; or NULL. */
	struct resolver resolver;
	struct unwinder unwinder;
};

/* Take what frames a sample's registers, copy or branches give. They last until the next call. */
int walker_unwind(struct stack_walker *walker, struct stack_request *request,
		  struct prec_error *err);

struct chain_hash walker_hash(const struct stack_request *request);

/* Two parts of it, of which the first can be taken before the view is known. */
struct chain_hash walker_hash_chain(const struct prec_record *sample);
struct chain_hash walker_hash_view(struct address_view view);

/* Those two make the hash of a request that has nothing but a view and a sample. */
static inline struct chain_hash chain_hash_join(struct chain_hash a, struct chain_hash b)
{
	return (struct chain_hash){ a.low ^ b.low, (a.high ^ b.high) | 1 };
}

/* The stack is valid until the walker's next call. */
int walker_frames(struct stack_walker *walker, const struct stack_request *request,
		  struct sample_stack *ret, struct prec_error *err);

/* When that has failed for coming before its turn: have the DWARF read that it will need. */
void walker_read_ahead(const struct stack_walker *walker, const struct space *user);

void walker_free(struct stack_walker *walker);
