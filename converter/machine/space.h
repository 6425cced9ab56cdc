/*
 * An address space: disjoint mappings in order of address. A forked child shares its parent's
 * until either changes it, and so does a view: a space with several references is never modified.
 */
#pragma once

#include "converter/symbols/symbols.h"

/* A time that is not known: before the recording for a start, and after it for an end. */
#define TIME_UNKNOWN 0

struct process;

/* Only its end changes. */
struct mapping {
	uint32_t number; /* From 1, in order of appearance, as for processes and tasks. */
	const struct process *process; /* NULL for the kernel's. Descendants may have it too. */
	uint64_t address, last;	       /* Inclusive, so that it can reach the top. */
	uint64_t file_offset;
	uint64_t start_ns, end_ns;
	struct sym_binding binding; /* In that process. */
	const char *path;
	bool executable, deleted, ended, is_jit;
};

struct space {
	size_t references;
	uint64_t generation; /* Two spaces share it only if each address is in the same module. */
	struct space_node *root;
	size_t count;
	bool is_32_bit, has_program;
	/* JIT code is each process's own, whoever first mapped its memory. */
	struct sym_binding jit;
	const struct mapping *jit_source; /* The mapping that tells most about it; or NULL. */
};

/* What @mapping holds in @space, which has it. */
static inline struct sym_binding space_binding(const struct space *space,
					       const struct mapping *mapping)
{
	return mapping->is_jit ? space->jit : mapping->binding;
}

enum address_space {
	SPACE_USER,
	SPACE_KERNEL,
	SPACE_FOREIGN, /* A guest's or a hypervisor's, of which nothing is known. */
};

#define SITE_TOP_UNIT 8

/* An address of a call chain. It has no padding, so that chains can be hashed. */
struct site {
	uint64_t address;
	uint16_t space; /* An enum address_space. */
	uint16_t is_return;
	/* If it was asked for and is known: how far up the stack its frame ends, in those units. */
	uint32_t top;
};

/* What one thread had mapped at one time. Any thread may read it, whatever the machine does. */
struct address_view {
	struct space *user, *kernel;
};

static inline const struct space *view_space(struct address_view view, enum address_space space)
{
	return space == SPACE_USER ? view.user : space == SPACE_KERNEL ? view.kernel : NULL;
}

/* These accept NULL, which is the empty space. */
static inline uint64_t space_generation(const struct space *space)
{
	return space ? space->generation : 0;
}

static inline struct space *space_share(struct space *space)
{
	if (space)
		space->references++;
	return space;
}

void space_release(struct space *space);
struct mapping *space_find(const struct space *space, uint64_t address);

/* NULL unless @address is in a module. A caller is mostly in its callee's mapping, @near. */
static inline const struct mapping *space_find_code(const struct space *space,
						    const struct mapping *near, uint64_t address)
{
	if (!near || address < near->address || address > near->last)
		near = space_find(space, address);
	return near && near->binding.module ? near : NULL;
}

/* The first mapping that ends at or after @address. */
struct mapping *space_next(const struct space *space, uint64_t address);

static inline struct mapping *space_after(const struct space *space, const struct mapping *mapping)
{
	return mapping->last == UINT64_MAX ? NULL : space_next(space, mapping->last + 1);
}

/* Make *space one that nobody else has. False if memory ran out. */
bool space_unshare(struct space **space);

/* Add a mapping that overlaps none, or remove one that is there. False if memory ran out. */
bool space_add(struct space *space, struct mapping *mapping);
bool space_remove(struct space *space, const struct mapping *mapping);
