/* The entries of a section of relocations. */
#pragma once

#include "libformat/binary/elf_file.h"

struct elf_relocation {
	uint64_t slot, symbol, type, addend;
};

static inline bool holds_dynamic_relocations(const struct elf_section *section)
{
	return section->flags & SHF_ALLOC &&
	       (section->type == SHT_RELA || section->type == SHT_REL);
}

/* @in is over the contents of @section. False at their end. */
static inline bool take_relocation(const struct elf_file *file, const struct elf_section *section,
				   struct prec_cursor *in, struct elf_relocation *ret)
{
	bool wide = file->word_size == 8;

	ret->slot = prec_cursor_uint(in, file->word_size);
	uint64_t info = prec_cursor_uint(in, file->word_size);

	ret->symbol = wide ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
	ret->type = wide ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
	ret->addend = section->type == SHT_RELA ? prec_cursor_uint(in, file->word_size) : 0;
	return !in->failed;
}
