/*
 * libdw reads an .eh_frame only out of an ELF file, so a function's is wrapped in one for each
 * look-up. That costs a pass over its table, which is why the parser bounds its size.
 */
#include "converter/symbols/jit_cfi.h"

#include <stdlib.h>

/* Runtimes number a table's addresses as if it followed the code, at a multiple of this. */
#define TABLE_ALIGNMENT 8

#define SECTION_NAMES "\0.eh_frame"

struct image {
	Elf64_Ehdr header;
	Elf64_Shdr none, names_section, table_section;
	char names[16];
	uint8_t table[];
};

static void fill_image(struct image *image, const struct jit_function *function, uint16_t machine)
{
	image->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = machine,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct image, none),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = 3,
		.e_shstrndx = 1,
	};
	image->names_section = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct image, names),
		.sh_size = sizeof(SECTION_NAMES),
	};
	image->table_section = (Elf64_Shdr){
		.sh_name = 1,
		.sh_type = SHT_PROGBITS,
		.sh_flags = SHF_ALLOC,
		.sh_addr = function->address + (function->size + TABLE_ALIGNMENT - 1) /
						       TABLE_ALIGNMENT * TABLE_ALIGNMENT,
		.sh_offset = offsetof(struct image, table),
		.sh_size = function->eh_frame.size,
	};
	memcpy(image->names, SECTION_NAMES, sizeof(SECTION_NAMES));
	memcpy(image->table, function->eh_frame.data, function->eh_frame.size);
}

/* A table that was laid out some other way would give each instruction another's rules. */
static bool begins_at(Dwarf_CFI *cfi, uint64_t address)
{
	Dwarf_Frame *first = NULL, *before = NULL;
	bool begins = dwarf_cfi_addrframe(cfi, address, &first) == 0 &&
		      dwarf_cfi_addrframe(cfi, address - 1, &before) != 0;

	free(first);
	free(before);
	return begins;
}

struct jit_cfi jit_cfi_open(struct pool *pool, const struct jit_function *function,
			    uint16_t machine, uint64_t address)
{
	size_t size = sizeof(struct image) + function->eh_frame.size;
	struct jit_cfi result = { 0 };

	if (!function->eh_frame.size)
		return result;
	result.image = calloc(1, size);
	if (!pool_check(pool, result.image))
		return result;
	fill_image(result.image, function, machine);
	result.elf = elf_memory(result.image, size);
	result.cfi = result.elf ? dwarf_getcfi_elf(result.elf) : NULL;
	if (!begins_at(result.cfi, function->address) ||
	    dwarf_cfi_addrframe(result.cfi, address, &result.frame) != 0)
		result.frame = NULL;
	pool_check_errno(pool);
	return result;
}

void jit_cfi_close(struct jit_cfi *cfi)
{
	free(cfi->frame);
	if (cfi->cfi)
		dwarf_cfi_end(cfi->cfi);
	elf_end(cfi->elf);
	free(cfi->image);
}
