/* From an address in a running program to its place, with a cache in front of the symbol store. */
#pragma once

#include "converter/ids/catalog.h"
#include "converter/machine/machine.h"

enum address_space {
	SPACE_USER,
	SPACE_KERNEL,
	SPACE_FOREIGN, /* A guest's or a hypervisor's, of which nothing is known. */
};

/* An address of a call chain. It has no padding, so that chains can be hashed. */
struct site {
	uint64_t address;
	uint32_t space; /* An enum address_space. */
	uint32_t is_return;
};

struct resolved {
	struct place place;
	bool depends_on_time;  /* JIT code: the same site may be another place later. */
	uint8_t frame_pointer; /* An enum sym_frame_pointer. */
};

struct resolver_entry {
	uint64_t address, tag;
	struct resolved resolved;
};

enum {
	RESOLVER_CACHE_ENTRIES = 1 << 15
};

/* To begin, zero it and set the first three. */
struct resolver {
	struct catalog *catalog;
	struct machine *machine;
	struct sym_scope *scope;
	struct resolver_entry cache[RESOLVER_CACHE_ENTRIES];
};

int resolver_fill(struct resolver *resolver, const struct process *process, struct site site,
		  uint64_t time_ns, struct resolver_entry *entry, struct prec_error *err);

/* Where the cache would have @site, and under what tag. That is never 0, which marks an empty
 * entry. */
static inline struct resolver_entry *resolver_home(struct resolver *resolver,
						   const struct process *process, struct site site,
						   uint64_t *tag)
{
	uint64_t generation = site.space == SPACE_KERNEL ? resolver->machine->kernel.generation
			      : process			 ? process->addresses.generation
							 : 0;

	*tag = generation << 3 | (site.space + 1) << 1 | site.is_return;
	uint64_t hash = (site.address + (*tag << 20)) * 0x9e3779b97f4a7c15;

	return &resolver->cache[(hash >> 40) % RESOLVER_CACHE_ENTRIES];
}

/* Let the cache misses of @count sites overlap. */
__attribute__((always_inline)) static inline void resolver_expect(struct resolver *resolver,
								  const struct process *process,
								  const struct site *sites,
								  size_t count)
{
	uint64_t tag;

	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(resolver_home(resolver, process, sites[i], &tag));
}

/*
 * What is at @site in @process, which owns its space or is NULL. The result is valid until the
 * next call; NULL on failure.
 */
static inline const struct resolved *resolver_find(struct resolver *resolver,
						   const struct process *process, struct site site,
						   uint64_t time_ns, struct prec_error *err)
{
	uint64_t tag;
	struct resolver_entry *entry = resolver_home(resolver, process, site, &tag);

	if (entry->address != site.address || entry->tag != tag) {
		if (resolver_fill(resolver, process, site, time_ns, entry, err))
			return NULL;
		entry->address = site.address;
		entry->tag = entry->resolved.depends_on_time ? 0 : tag;
	}
	return &entry->resolved;
}
