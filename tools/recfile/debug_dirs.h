/* The ELF files under the folders given as --debug-dir, by build id. A zeroed index is empty. */
#pragma once

#include "libformat/base/map.h"
#include "libformat/binary/identity.h"

struct debug_dir_file {
	char *path;
	struct debug_dir_file *next; /* With the same key. */
};

struct debug_dirs {
	struct prec_map files;
};

int debug_dirs_add(struct debug_dirs *dirs, const char *folder, struct prec_error *err);

/*
 * A list that holds every file with this build id, and perhaps a few others. For an empty id,
 * those that have none and are called @name.
 */
const struct debug_dir_file *debug_dirs_find(const struct debug_dirs *dirs,
					     const struct prec_build_id *id, const char *name);
void debug_dirs_free(struct debug_dirs *dirs);
