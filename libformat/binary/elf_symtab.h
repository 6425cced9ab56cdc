/* The symbol tables of an ELF file that is in memory. Names are borrowed from the file. */
#pragma once

#include "libformat/binary/elf_file.h"

struct elf_symtab {
	const struct elf_file *file;
	size_t count;
	struct prec_cursor entries, names, large_indexes, versions;
};

struct elf_symbol {
	const char *name; /* Empty if it cannot be read. */
	uint64_t value, size;
	const struct elf_section *section; /* NULL if it is undefined, or in no section. */
	uint8_t type, binding;		   /* STT_* and STB_* */
	bool is_hidden; /* In .dynsym: not the version that new programs link to. */
};

/* The table of @type, which is SHT_SYMTAB or SHT_DYNSYM. It is empty if the file has none. */
struct elf_symtab elf_symtab_of(const struct elf_file *file, uint32_t type);

/* The same, less the versions, for a file that is not in memory. The table lies in the two @rooms.
 */
int elf_symtab_read(struct elf_file *file, uint32_t type, struct prec_buf rooms[2],
		    struct elf_symtab *ret, struct prec_error *err);

/* False past the last symbol. */
bool elf_symtab_get(const struct elf_symtab *table, size_t index, struct elf_symbol *ret);

/* The value of the .symtab entry called @name, of whatever type. */
bool elf_symbol_value(const struct elf_file *file, const char *name, uint64_t *ret);
