/*
 * The parts of a file's DWARF that are slow to read. Each is read once, when it is first wanted.
 *
 * A thread that looks ahead reads without the store's lock, and so with a libdw handle of its own.
 * Nobody waits for it: a part comes out the same whoever reads it, and the first to finish wins.
 */
#pragma once

#include <pthread.h>

#include "converter/symbols/dwarf/entries.h"
#include "converter/symbols/dwarf/line_table.h"

/* A zeroed one is unread. It has either entries or lines. */
struct debug_part {
	bool is_begun, is_read;
	struct entry_index entries;
	struct line_table lines;
	struct debug_part *previous; /* Of those that were read. */
};

enum debug_part_kind {
	PART_ENTRIES,
	PART_LINES,
};

/* To begin, zero it and set the first three. Hold the store's lock to use it. */
struct debug_parts {
	struct pool *pool;
	struct elf_file *file;
	struct live_code code;
	struct debug_part *last;
	Dwarf **spares; /* The handles that no thread is using. */
	size_t spare_count, spare_capacity;
};

/* Read what @root has, unless that was done. */
void debug_part_read(struct debug_parts *parts, struct debug_part *part, enum debug_part_kind kind,
		     Dwarf_Die *root);

/* The same unless it was begun, letting go of @lock meanwhile. @root is an entry of the file. */
void debug_part_read_ahead(struct debug_parts *parts, struct debug_part *part,
			   enum debug_part_kind kind, Dwarf_Die *root, pthread_mutex_t *lock);

void debug_parts_free(struct debug_parts *parts);
