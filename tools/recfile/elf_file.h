/* What an ELF file has to offer a converter, from its section headers and without libelf. */
#pragma once

#include "libformat/binary/identity.h"

#include <limits.h>
#include <sys/stat.h>

enum {
	ELF_HAS_CODE = 1 << 0,
	ELF_HAS_SYMBOLS = 1 << 1, /* A full table, and not just the exported ones. */
	ELF_HAS_DWARF = 1 << 2,
};

struct elf_file {
	int fd;
	struct stat st;
	struct prec_build_id build_id;
	uint64_t digest;
	unsigned contents; /* ELF_HAS_* */
	/* The name of its separate debug file, and of the DWARF that it shares (dwz); or empty. */
	char debug_link[NAME_MAX + 1];
	char shared_link[PATH_MAX];
	struct prec_build_id shared_id;
};

/* Returns 1; 0 if @path is not an ELF file that can be read; or -1 with @err filled in. */
int elf_file_open(const char *path, struct elf_file *ret, struct prec_error *err);
void elf_file_close(struct elf_file *file);
