/* The libelf handle through which libdw reads a file. It is made once, and ends with the file. */
#pragma once

#include "converter/symbols/elf/elf_load.h"

#include <libelf.h>

/* NULL if libelf refuses the file. */
Elf *elf_handle(struct pool *pool, struct elf_file *file);

/* The same, with its debug sections unpacked, or hidden if they go unused. */
Elf *elf_handle_for_dwarf(struct pool *pool, struct elf_file *file);

/* Have another thread start on that. */
void elf_handle_begin_unpacking(struct pool *pool, struct elf_file *file);
