/* The binaries that a recording refers to, each once, with what it knows to tell them by. */
#pragma once

#include "tools/recfile/recfile.h"

struct wanted {
	const char *path; /* As it was first mapped. */
	struct prec_build_id build_id;
	uint64_t digest, inode; /* For one with no build id; 0 where unknown. */
	bool is_kernel;		/* Or one of its modules. */
	/* The size of the copy that the recording holds already, or 0. */
	uint64_t stored_size;
};

/* A zeroed list is empty. */
struct wanted_list {
	struct wanted *items;
	size_t count, capacity;
	struct prec_intern keys; /* Numbers the items. */
	struct prec_intern paths;
	size_t defined_paths; /* The first of those are the ones that the definitions identify. */
	bool has_kernel_symbols;
};

/* Add the recording's binaries, and note which of them it holds. */
int wanted_add_definitions(struct wanted_list *list, const struct prec_recording *recording,
			   struct prec_error *err);

/* Add the file of an MMAP or MMAP2, if it is code that the definitions do not cover. */
int wanted_add_mapping(struct wanted_list *list, const struct prec_record *record,
		       struct prec_error *err);

/* Add one, unless it is there. Its path is copied. */
int wanted_add(struct wanted_list *list, struct wanted wanted, struct prec_error *err);

/* Leaves an empty list. */
void wanted_free(struct wanted_list *list);
