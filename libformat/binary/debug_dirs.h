/* The ELF files under the --debug-dir folders, whatever their layout. A zeroed index is empty. */
#pragma once

#include "libformat/binary/key_chains.h"

struct debug_dir_file {
	char *path;
	struct prec_build_id build_id;
};

struct debug_dirs {
	struct debug_dir_file *files; /* In the order of the folders, and then of the paths. */
	size_t count, capacity;
	struct key_chains by_id, by_name;
};

/* What cannot be read is left out. */
int debug_dirs_add(struct debug_dirs *dirs, const char *folder, struct prec_error *err);
void debug_dirs_free(struct debug_dirs *dirs);

/* Each gives the path of the next match, or NULL. Start with *@position at 0. */
const char *debug_dirs_with_id(const struct debug_dirs *dirs, const struct prec_build_id *id,
			       size_t *position);
const char *debug_dirs_named(const struct debug_dirs *dirs, const char *name, size_t *position);

/* Distributions compress their kernel modules whole. Those are known here only by name. */
static inline bool is_compressed_module(const char *path)
{
	return strstr(basename(path), ".ko.");
}
