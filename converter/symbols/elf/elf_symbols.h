/* Function symbols from ELF files. Names are borrowed from the file. */
#pragma once

#include "converter/symbols/base/table.h"
#include "libformat/binary/elf_symtab.h"

/*
 * Add the symbols of the section of @type: SHT_SYMTAB or SHT_DYNSYM. @frames holds the .eh_frame
 * ranges, which bound symbols that have no size. Those and the table have addresses that are @shift
 * above the file's. A kernel module gives the symbols of its .text.
 */
void elf_symbols_add(struct pool *pool, const struct elf_file *file, uint32_t type, uint64_t shift,
		     const struct ranges *frames, struct symbol_table *table);

/* Add NAME@plt for each import stub. The table must be finished before, and again after. */
void plt_symbols_add(struct pool *pool, const struct elf_file *file, struct symbol_table *table);
