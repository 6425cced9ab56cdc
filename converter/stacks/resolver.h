/* What is at an address of a running program, with a cache in front of the symbol store. */
#pragma once

#include "converter/machine/space.h"
#include "converter/unwind/frame_pointer.h"

struct resolved_site {
	uint64_t address;
	const struct sym_location *location; /* NULL outside every module. */
	uint32_t number;		     /* The location's, which saves a cache miss. */
	uint8_t space;			     /* An enum address_space. */
	bool is_return : 1;
	bool is_code : 1;	  /* It lies in an executable mapping. */
	bool depends_on_time : 1; /* JIT code: it may be another location later. */
	bool has_choices : 1;	  /* As its location. */
	bool gap : 1;		  /* On a stack: the next site need not be its caller. */
	uint16_t top;		  /* On a stack: as its struct site has it. */
};

struct resolver_entry {
	uint64_t tag; /* Never 0, which marks an empty entry. */
	struct resolved_site site;
};

enum {
	RESOLVER_CACHE_BITS = 15
};

/* To begin, zero it and set the scope. It belongs to one thread. */
struct resolver {
	struct sym_scope *scope;
	/* By location. Each process that maps a file comes to the same ones again. */
	struct frame_pointer_facts *facts;
	size_t fact_capacity;
	struct resolver_entry cache[1 << RESOLVER_CACHE_BITS];
};

int resolver_fill(struct resolver *resolver, struct address_view view, struct site site,
		  uint64_t time_ns, struct resolved_site *ret, struct prec_error *err);

int resolver_learn_facts(struct resolver *resolver, const struct space *user,
			 const struct resolved_site *site, struct prec_error *err);

/* What the code at a user @site, which was resolved in @user, does with the frame pointer. */
static inline int resolver_facts(struct resolver *resolver, const struct space *user,
				 const struct resolved_site *site, struct frame_pointer_facts *ret,
				 struct prec_error *err)
{
	if (!site->location) {
		*ret = (struct frame_pointer_facts){ .ending = UNWIND_UNMAPPED };
		return 0;
	}
	if ((site->number >= resolver->fact_capacity || !resolver->facts[site->number].is_known) &&
	    resolver_learn_facts(resolver, user, site, err))
		return -1;
	*ret = resolver->facts[site->number];
	return 0;
}

/* The result is valid until the next call; NULL on failure. */
static inline const struct resolved_site *resolver_find(struct resolver *resolver,
							const struct address_view *view,
							const struct site *site, uint64_t time_ns,
							struct prec_error *err)
{
	uint64_t tag = space_generation(view_space(*view, site->space)) << 3 |
		       (site->space + 1) << 1 | site->is_return;
	struct resolver_entry *entry =
		&resolver->cache[(site->address + (tag << 20)) * 0x9e3779b97f4a7c15 >>
				 (64 - RESOLVER_CACHE_BITS)];

	if (entry->site.address != site->address || entry->tag != tag) {
		entry->tag = 0;
		if (resolver_fill(resolver, *view, *site, time_ns, &entry->site, err))
			return NULL;
		entry->tag = entry->site.depends_on_time ? 0 : tag;
	}
	return &entry->site;
}

/* The real function at a site; NULL outside every module. */
static inline const struct sym_function *resolved_function(const struct resolved_site *site)
{
	return site->location ? sym_real_function(site->location) : NULL;
}
