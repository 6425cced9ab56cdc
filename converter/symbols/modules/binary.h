/* One build of a program or library: the files that were found for it, and their indexes. */
#pragma once

#include "converter/symbols/dwarf/debug_info.h"
#include "converter/symbols/elf/go_table.h"
#include "libformat/binary/search.h"

struct binary {
	unsigned references;

	struct build_files files;
	struct elf_file *shared_dwarf; /* dwz's. */
	struct elf_file *mini_debug;
	struct go_table go;	/* Of its code. */
	struct prec_buf listed; /* In place of files: symbols as the recording lists them. */

	bool indexed;
	bool may_be_folded; /* By a linker or a compiler that folds any kind of function. */
	bool borrows_table; /* The kernel's, which is large, is its list's. */
	struct symbol_table table;
	struct ranges frames; /* From .eh_frame. */

	bool is_expected, debug_info_opened;
	struct debug_info *debug_info;
	struct module *dwarf_user; /* The first that wanted it in its turn. */

	bool cfi_opened;
	Dwarf_CFI *eh_frame, *debug_frame;
	Dwarf *debug_frame_owner;
	uint64_t debug_frame_shift;
	bool sought_v8, has_v8;
};

struct binary *binary_create(struct pool *pool);
void binary_release(struct binary *binary);

/* Whether it has more names than the exported ones. */
bool binary_has_names(const struct binary *binary);

/* Its EM_* number; 0 if no file was found, or @binary is NULL. */
uint16_t binary_machine(const struct binary *binary);

/* Call it when the code has been found. */
void binary_take_code(struct pool *pool, struct binary *binary);

/* What to add to the addresses of @file, which is one of its own, to get the binary's. */
uint64_t binary_shift(const struct binary *binary, const struct elf_file *file);

/* Read the symbols and the .eh_frame ranges. */
void binary_index(struct pool *pool, struct binary *binary);

void binary_open_cfi(struct pool *pool, struct binary *binary);

/* After that, with the lock for rules: those at @address, for the caller to free; or NULL. */
Dwarf_Frame *binary_frame(struct pool *pool, struct binary *binary, uint64_t address);

/* With the same lock: whether the JavaScript engine is a part of it. */
bool binary_has_v8(struct binary *binary);

/* The file's bytes from @address to the end of their segment; empty if they are not at hand. */
struct prec_bytes binary_code(const struct binary *binary, uint64_t address);

static inline bool code_begins_with(struct prec_bytes code, const void *bytes, size_t size)
{
	return code.size >= size && !memcmp(code.data, bytes, size);
}
