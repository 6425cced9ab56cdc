/*
 * An address space: disjoint mappings in order of address. A forked child shares its parent's
 * until either changes it, so a space with several references is never modified.
 */
#pragma once

#include "converter/symbols/symbols.h"

/* A time that is not known: before the recording for a start, and after it for an end. */
#define TIME_UNKNOWN 0

struct process;

/* A row of `mappings`. Only its end changes. */
struct mapping {
	int64_t id;
	const struct process *process; /* NULL for the kernel's. */
	uint64_t address, last;	       /* Inclusive, so that it can reach the top. */
	uint64_t file_offset;
	uint64_t start_ns, end_ns;
	struct sym_binding binding;
	const char *path;
	bool executable, deleted, ended;
};

struct space {
	size_t references;
	struct mapping **items;
	size_t count, capacity;
};

/* These accept NULL, which is the empty space. */
struct space *space_share(struct space *space);
void space_release(struct space *space);
struct mapping *space_find(const struct space *space, uint64_t address);

/* Make *space one that nobody else has. False if memory ran out. */
bool space_unshare(struct space **space);

/* The index of the first mapping that ends at or after @address. */
size_t space_search(const struct space *space, uint64_t address);

/* Put @count mappings in place of those from index @from up to @to. False if memory ran out. */
bool space_replace(struct space *space, size_t from, size_t to, struct mapping *const *mappings,
		   size_t count);
