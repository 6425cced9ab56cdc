/* The ELF files under the --debug-dir folders, whatever their layout. They are read once. */
#pragma once

#include "converter/symbols/modules/store.h"

struct debug_dir_file {
	const char *path;
	struct debug_dir_file *next; /* Of the same build id, or name. */
};

/* Each list is in the order of the options, and then of the paths. */
const struct debug_dir_file *debug_dirs_with_id(struct sym_store *store,
						const struct prec_build_id *id);
const struct debug_dir_file *debug_dirs_named(struct sym_store *store, const char *base_name);

void debug_dirs_free(struct debug_dirs *dirs);
