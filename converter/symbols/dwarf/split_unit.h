/* Split DWARF: a skeleton unit's functions are in a .dwo file, which libdw opens by its path. */
#pragma once

#include <elfutils/libdw.h>

#include "converter/symbols/base/pool.h"
#include "libformat/binary/elf_file.h"

/* Lends a descriptor of the recording's file for the unit of that name and id; or gives -1. */
struct split_source {
	int (*open)(void *context, const char *name, uint64_t id);
	void *context;
};

struct split_unit {
	const char *name; /* Of its file; or NULL. */
	uint64_t id;
	bool is_recorded;
	Dwarf_Die die;
};

/* False if the unit that @skeleton of @file stands for is not found. It has a name either way. */
bool split_unit_open(struct pool *pool, const struct elf_file *file, Dwarf_Die *skeleton,
		     struct split_source source, struct split_unit *ret);
