/*
 * The line tables of one file's units, each of which is read once. That is the largest part of
 * reading a unit, so other threads read those that will soon be needed.
 */
#pragma once

#include <elfutils/libdw.h>

#include "converter/symbols/elf/elf_handle.h"

struct line_tables;

/* Code begins at @code_start in @file, whose handle is @dwarf. NULL on failure. */
struct line_tables *line_tables_open(struct pool *pool, struct elf_file *file, Dwarf *dwarf,
				     uint64_t code_start, unsigned threads);
void line_tables_close(struct line_tables *tables);

/* Say that the lines of a compile unit will soon be needed. */
void line_tables_expect(struct line_tables *tables, Dwarf_Die *unit);

/* The entry to ask for the lines and files of @unit, and for nothing else. */
Dwarf_Die *line_tables_read(struct line_tables *tables, Dwarf_Die *unit);
