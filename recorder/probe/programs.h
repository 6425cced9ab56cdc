/* Where probes are sought: the programs and libraries that the target maps, or is about to. */
#pragma once

#include <limits.h>

#include "libformat/base/map.h"
#include "recorder/options/options.h"

struct program_file {
	const char *name; /* Its path, as its processes know it. */
	const char *path; /* One by which rec can open it. */
	bool is_targets;  /* Of the command or of -p or -t, and not just of some process. */
};

/* Set `options`, which may be NULL, and zero the rest. */
struct program_files {
	const struct rec_options *options;
	bool is_loaded;
	/* Programs come before their libraries, and the target's before the others. */
	struct program_file *items;
	size_t count, capacity;
	struct prec_intern texts;
	struct prec_map inodes;
};

/* It may be called again. Files that cannot be read are left out. */
int programs_load(struct program_files *files, struct prec_error *err);
void programs_deinit(struct program_files *files);

/* Among those loaded: the one of that file name, which may lack its version, as "libc" does. */
const struct program_file *programs_find(const struct program_files *files, const char *name);

/* The real path of the ELF program that a shell would run for @word. False if there is none. */
bool program_locate(const char *word, char path[PATH_MAX]);

/* The path of a file, of a library or a program among those loaded, or else of a command. */
bool programs_locate_file(const struct program_files *programs, const char *name,
			  char path[PATH_MAX]);
