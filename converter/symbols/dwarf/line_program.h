/* Mends a unit's line program before libdw reads it, which merges all its sequences into one. */
#pragma once

#include <elfutils/libdw.h>

#include "libformat/binary/elf_file.h"

/* The program at @offset in the file of @unit, from its length on. It is empty if there is none. */
struct prec_cursor line_program_at(const struct elf_file *file, Dwarf_Die *unit, uint64_t offset);

/* Move the sequences that begin below @code_start, which are of discarded code, out of the way. */
void line_program_hide_discarded(const struct elf_file *file, struct prec_cursor in,
				 uint64_t code_start);
