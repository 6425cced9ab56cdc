/* Sections for a file that has lost their table, from what the loader and the unwinder read. */
#pragma once

#include "converter/symbols/base/pool.h"
#include "libformat/binary/elf_file.h"

/* @file is in memory. It stays as it is if it has a section of code. */
void elf_infer_sections(struct pool *pool, struct elf_file *file);
