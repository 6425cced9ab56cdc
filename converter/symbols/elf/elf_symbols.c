/* Which entries of a symbol table name code, and how far one without a size may reach. */
#include "converter/symbols/elf/elf_symbols.h"

#include <limits.h>

#define VERSION_HIDDEN 0x8000

struct symbol_section {
	Elf_Data *entries, *large_indexes, *versions;
	size_t names;
	int count;
};

static bool open_section(const struct elf_file *file, uint32_t type, struct symbol_section *ret)
{
	GElf_Shdr header;

	*ret = (struct symbol_section){ 0 };
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;
		if (header.sh_type == type) {
			ret->entries = elf_getdata(section, NULL);
			ret->names = header.sh_link;
		} else if (header.sh_type == SHT_SYMTAB_SHNDX && type == SHT_SYMTAB) {
			ret->large_indexes = elf_getdata(section, NULL);
		} else if (header.sh_type == SHT_GNU_versym && type == SHT_DYNSYM) {
			ret->versions = elf_getdata(section, NULL);
		}
	}
	if (!ret->entries)
		return false;
	size_t count = ret->entries->d_size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);

	ret->count = count > INT_MAX ? INT_MAX : (int)count;
	return true;
}

/* Arm and RISC-V mark where code and data begin, and assemblers can leak local labels. */
static bool is_marker(const char *name, const GElf_Sym *entry)
{
	return !*name || (GELF_ST_TYPE(entry->st_info) == STT_NOTYPE &&
			  (*name == '$' || prec_starts_with(name, ".L")));
}

/* A version that is not the default has a flag in .dynsym, and a single '@' in .symtab. */
static bool is_obsolete(const struct symbol_section *symbols, int index, const char *name)
{
	const char *at = strchr(name, '@');
	GElf_Versym version;

	if (gelf_getversym(symbols->versions, index, &version))
		return version & VERSION_HIDDEN;
	return at && at[1] != '@';
}

static uint8_t binding_of(const GElf_Sym *entry)
{
	switch (GELF_ST_BIND(entry->st_info)) {
	case STB_WEAK:
		return SYMBOL_WEAK;
	case STB_LOCAL:
		return SYMBOL_LOCAL;
	default:
		return SYMBOL_GLOBAL;
	}
}

/*
 * The most that a symbol without a size can span: never past its section, nor into another
 * function's unwind data. Where the table is not a full one, unnamed code may follow at once, so
 * only unwind data of its own will do.
 */
static uint64_t greatest_size(uint64_t address, const GElf_Shdr *section,
			      const struct ranges *frames, bool full_table)
{
	const struct range *around = ranges_find(frames, address);
	const struct range *after = ranges_after(frames, address);
	uint64_t end = section->sh_addr + section->sh_size;

	if (!full_table && !(around && around->start == address))
		return 0;
	if (around && around->end < end)
		end = around->end;
	if (after && after->start < end)
		end = after->start;
	return address >= section->sh_addr && address < end ? end - address : 0;
}

/* The loader lays out a module's code in section order, so only the first has a known place. */
static size_t first_module_section(const struct elf_file *file)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
		    header.sh_size) {
			bool is_text = !strcmp(elf_file_section_name(file, &header), ".text");

			return is_text ? elf_ndxscn(section) : SHN_UNDEF;
		}
	return SHN_UNDEF;
}

static bool may_be_code(const GElf_Sym *entry)
{
	unsigned type = GELF_ST_TYPE(entry->st_info);

	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
	       entry->st_shndx != SHN_UNDEF &&
	       (entry->st_shndx < SHN_LORESERVE || entry->st_shndx == SHN_XINDEX);
}

void elf_symbols_add(struct pool *pool, const struct elf_file *file, uint32_t type,
		     const struct ranges *frames, struct symbol_table *table)
{
	size_t module_text = first_module_section(file);
	struct symbol_section symbols;

	if (!open_section(file, type, &symbols))
		return;
	for (int i = 0; i < symbols.count; i++) {
		GElf_Sym entry;
		GElf_Shdr section;
		Elf32_Word index = 0;

		if (!gelf_getsymshndx(symbols.entries, symbols.large_indexes, i, &entry, &index) ||
		    !may_be_code(&entry))
			continue;
		if (entry.st_shndx != SHN_XINDEX)
			index = entry.st_shndx;
		const char *name = elf_strptr(file->elf, symbols.names, entry.st_name);

		if (!name || is_marker(name, &entry) ||
		    !gelf_getshdr(elf_getscn(file->elf, index), &section) ||
		    !(section.sh_flags & SHF_EXECINSTR) ||
		    (file->header.e_type == ET_REL && index != module_text))
			continue;
		struct symbol symbol = {
			.address = entry.st_value,
			.size = entry.st_size,
			.name = name,
			.binding = is_obsolete(&symbols, i, name) ? SYMBOL_OBSOLETE
								  : binding_of(&entry),
			.inferred = !entry.st_size,
		};

		if (file->header.e_machine == EM_ARM) /* The low bit marks Thumb code. */
			symbol.address &= ~(uint64_t)1;
		if (symbol.inferred)
			symbol.size =
				greatest_size(symbol.address, &section, frames, type == SHT_SYMTAB);
		if (symbol.size)
			symbol_table_add(pool, table, &symbol);
	}
}

bool elf_symbols_value(const struct elf_file *file, const char *name, uint64_t *ret)
{
	struct symbol_section symbols;
	GElf_Sym entry;

	if (!open_section(file, SHT_SYMTAB, &symbols))
		return false;
	for (int i = 0; i < symbols.count && gelf_getsym(symbols.entries, i, &entry); i++) {
		const char *found = elf_strptr(file->elf, symbols.names, entry.st_name);

		if (found && !strcmp(found, name)) {
			*ret = entry.st_value;
			return true;
		}
	}
	return false;
}
