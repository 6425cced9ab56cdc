/* Bringing ELF files into memory, where the rest of the converter expects them. */
#pragma once

#include "converter/symbols/base/pool.h"
#include "libformat/binary/elf_file.h"

/* For a section or an image that is unpacked here: at most this many bytes for each stored one. */
#define ELF_MAX_EXPANSION 1024

/* As elf_file_open_within(), but it maps the file, or unpacks a compressed kernel module. */
int elf_load(const char *path, uint64_t offset, struct elf_file **ret, struct prec_error *err);

/* The same for a @path that may be NULL. NULL unless it holds ELF. */
struct elf_file *elf_try_load(struct pool *pool, const char *path);

/* The MiniDebugInfo in .gnu_debugdata; or NULL. */
struct elf_file *elf_load_mini_debug(struct pool *pool, const struct elf_file *file);
