/* What a recording knows about a mapped file, and whether a file on disk can be that one. */
#pragma once

#include "converter/symbols/elf/elf_file.h"
#include "converter/symbols/modules/store.h"

struct identity {
	struct prec_binary file; /* Its path lacks " (deleted)". Numbers are 0 where unknown. */
	uint64_t map_offset, map_size; /* Of the first executable mapping. */
	bool same_inode; /* This machine's file at that path has the recorded device and inode. */
	bool replaced;	 /* This machine's file at that path is known to be another. */
};

/* The length of a mapping's path without the kernel's " (deleted)". */
size_t path_length(const char *path);
bool same_path(const char *a, const char *b);

/* The path is in the pool; the segments are still the recording's. */
void identity_of_mapping(struct sym_scope *scope, const struct sym_mapping *mapping,
			 struct identity *ret);

/*
 * For a file that no build id vouches for: whether nothing speaks against it. @supplied means
 * that the user or the recording gave it, rather than its being at the same path here.
 */
bool identity_allows(const struct sym_scope *scope, const struct identity *identity,
		     const struct elf_file *file, bool supplied);

/*
 * A separate debug file has true addresses but no true offsets. Correct its @segment by the
 * mapping, if that is exactly as large as it should be.
 */
bool identity_place_segment(const struct identity *identity, struct prec_segment *segment);
