/* Which entries of a symbol table name code, and how far one without a size may reach. */
#include "converter/symbols/elf/elf_symbols.h"

/* Arm and RISC-V mark where code and data begin, and assemblers can leak local labels. */
static bool names_code(const struct elf_symbol *entry)
{
	if (!*entry->name || !entry->section || !(entry->section->flags & SHF_EXECINSTR))
		return false;
	if (entry->type == STT_NOTYPE)
		return *entry->name != '$' && !prec_starts_with(entry->name, ".L");
	return entry->type == STT_FUNC || entry->type == STT_GNU_IFUNC;
}

/* A version that is not the default has a flag in .dynsym, and a single '@' in .symtab. */
static uint8_t binding_of(const struct elf_symbol *entry)
{
	const char *at = strchr(entry->name, '@');

	if (entry->is_hidden || (at && at[1] != '@'))
		return SYMBOL_OBSOLETE;
	if (entry->binding == STB_WEAK)
		return SYMBOL_WEAK;
	return entry->binding == STB_LOCAL ? SYMBOL_LOCAL : SYMBOL_GLOBAL;
}

/*
 * The most that a symbol without a size can span: never past its section, nor into another
 * function's unwind data. Where the table is not a full one, unnamed code may follow at once, so
 * only unwind data of its own will do.
 */
static uint64_t greatest_size(uint64_t address, const struct elf_section *section, uint64_t shift,
			      const struct ranges *frames, bool full_table)
{
	const struct range *around = ranges_find(frames, address);
	const struct range *after = ranges_after(frames, address);
	uint64_t start = section->address + shift, end = start + section->size;

	if (!full_table && !(around && around->start == address))
		return 0;
	if (around && around->end < end)
		end = around->end;
	if (after && after->start < end)
		end = after->start;
	return address >= start && address < end ? end - address : 0;
}

/* The loader lays out a module's code in section order, so only the first has a known place. */
static const struct elf_section *first_module_section(const struct elf_file *file)
{
	elf_for_each_section(file, section)
		if (section->flags & SHF_EXECINSTR && section->size)
			return strcmp(section->name, ".text") ? NULL : section;
	return NULL;
}

void elf_symbols_add(struct pool *pool, const struct elf_file *file, uint32_t type, uint64_t shift,
		     const struct ranges *frames, struct symbol_table *table)
{
	const struct elf_section *module_text = first_module_section(file);
	struct elf_symtab symbols = elf_symtab_of(file, type);
	struct elf_symbol entry;

	for (size_t i = 0; elf_symtab_get(&symbols, i, &entry); i++) {
		if (!names_code(&entry) || (file->type == ET_REL && entry.section != module_text))
			continue;
		struct symbol symbol = {
			.address = entry.value + shift,
			.size = entry.size,
			.name = entry.name,
			.binding = binding_of(&entry),
			.inferred = !entry.size,
		};

		if (file->machine == EM_ARM) /* The low bit marks Thumb code. */
			symbol.address &= ~(uint64_t)1;
		if (symbol.inferred)
			symbol.size = greatest_size(symbol.address, entry.section, shift, frames,
						    type == SHT_SYMTAB);
		if (symbol.size)
			symbol_table_add(pool, table, &symbol);
	}
}
