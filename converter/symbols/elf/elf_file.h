/* One ELF file, mapped or in memory, and what it has to offer. Its contents are untrusted. */
#pragma once

#include <gelf.h>

#include "converter/symbols/base/pool.h"
#include "libformat/binary/identity.h"

/* For a section or an image that is unpacked here: at most this many bytes for each stored one. */
#define ELF_MAX_EXPANSION 1024

struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	const char *source; /* Its path, or "recording". */
	struct prec_build_id build_id;
	bool has_code;	  /* False for a separate debug file. */
	bool has_symbols; /* A .symtab. */
	bool has_dwarf;

	unsigned references;
	int fd; /* -1 once it is not needed. */
	void *image;
	void **sections; /* Those that were unpacked here. */
	size_t section_count, section_capacity;
	bool prepared;
};

/* NULL unless @path is a regular file that holds ELF. It never blocks on a FIFO or a device. */
struct elf_file *elf_file_open(struct pool *pool, const char *path);

/* Takes the contents of @image, whether or not they are ELF. */
struct elf_file *elf_file_from_image(struct pool *pool, struct prec_buf *image, const char *source);

struct elf_file *elf_file_hold(struct elf_file *file);
void elf_file_release(struct elf_file *file);

/* The first section of this name that has contents; or NULL. @header may be NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
struct prec_bytes elf_file_section_bytes(const struct elf_file *file, const char *name);
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);

struct prec_bytes elf_file_bytes(const struct elf_file *file);
bool elf_file_is_big_endian(const struct elf_file *file);

/* The PT_LOAD headers, in the pool. */
struct prec_segment *elf_file_segments(struct pool *pool, const struct elf_file *file,
				       size_t *count);

/* Call before libdw sees the file. It unpacks debug sections, or hides those that go unused. */
void elf_file_prepare_dwarf(struct pool *pool, struct elf_file *file);

/* The MiniDebugInfo in .gnu_debugdata; or NULL. */
struct elf_file *elf_file_mini_debug(struct pool *pool, const struct elf_file *file);
