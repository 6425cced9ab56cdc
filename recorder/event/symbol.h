/* Finding a function in an ELF file, so that a probe can be put on it. */
#pragma once

#include <stdint.h>

struct prec_error;

/* The offset in the file at @path of the function @name, from its .symtab or .dynsym. */
int symbol_file_offset(const char *path, const char *name, uint64_t *ret, struct prec_error *err);
