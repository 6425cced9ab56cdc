#include "libformat/binary/elf_symtab.h"

#define VERSION_HIDDEN 0x8000

static size_t entry_size(const struct elf_file *file)
{
	return file->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

struct elf_symtab elf_symtab_of(const struct elf_file *file, uint32_t type)
{
	struct elf_symtab table = { .file = file };

	elf_for_each_section(file, section) {
		const struct elf_section *names = elf_file_section_at(file, section->link);

		if (section->type == type && names && names->type == SHT_STRTAB &&
		    !((section->flags | names->flags) & SHF_COMPRESSED)) {
			table.entries = elf_section_cursor(file, section);
			table.names = elf_section_cursor(file, names);
		} else if (section->type == SHT_SYMTAB_SHNDX && type == SHT_SYMTAB) {
			table.large_indexes = elf_section_cursor(file, section);
		} else if (section->type == SHT_GNU_versym && type == SHT_DYNSYM) {
			table.versions = elf_section_cursor(file, section);
		}
	}
	table.count = table.entries.size / entry_size(file);
	/* Then a name that starts in the table ends in it. */
	while (table.names.size && table.names.data[table.names.size - 1])
		table.names.size--;
	return table;
}

int elf_symtab_read(struct elf_file *file, uint32_t type, struct prec_buf rooms[2],
		    struct elf_symtab *ret, struct prec_error *err)
{
	struct elf_section *parts[2] = { NULL };
	int result = 0;

	for (size_t i = 0; i < file->section_count; i++)
		if (file->sections[i].type == type &&
		    file->sections[i].link < file->section_count) {
			parts[0] = &file->sections[i];
			parts[1] = &file->sections[parts[0]->link];
		}
	for (size_t i = 0; !result && i < 2 && parts[i]; i++)
		result = elf_file_read(file, parts[i]->offset, parts[i]->size, &rooms[i],
				       &parts[i]->contents, err);
	*ret = elf_symtab_of(file, type);
	for (size_t i = 0; i < 2 && parts[i]; i++)
		parts[i]->contents = (struct prec_bytes){ 0 };
	return result;
}

/* 0 if the array is too short. */
static uint32_t item_of(struct prec_cursor array, size_t index, size_t width)
{
	prec_cursor_take(&array, index * width);
	return (uint32_t)prec_cursor_uint(&array, width);
}

static const struct elf_section *section_of(const struct elf_file *file, uint32_t index,
					    uint64_t address)
{
	if (index == SHN_UNDEF)
		return NULL;
	if (!file->sections_are_inferred)
		return elf_file_section_at(file, index);
	elf_for_each_section(file, section)
		if (address - section->address < section->size)
			return section;
	return NULL;
}

bool elf_symtab_get(const struct elf_symtab *table, size_t index, struct elf_symbol *ret)
{
	const struct elf_file *file = table->file;
	struct prec_cursor c = table->entries;

	if (index >= table->count)
		return false;
	prec_cursor_take(&c, index * entry_size(file));
	uint32_t name = prec_cursor_u32(&c);
	struct prec_cursor extent = prec_cursor_split(&c, file->word_size == 4 ? 8 : 0);
	uint8_t info = prec_cursor_u8(&c);

	prec_cursor_take(&c, 1); /* The visibility. */
	uint32_t section = prec_cursor_u16(&c);

	if (file->word_size == 8)
		extent = c;
	if (section >= SHN_LORESERVE)
		section =
			section == SHN_XINDEX ? item_of(table->large_indexes, index, 4) : SHN_UNDEF;
	ret->name = name < table->names.size ? (const char *)table->names.data + name : "";
	ret->value = prec_cursor_uint(&extent, file->word_size);
	ret->size = prec_cursor_uint(&extent, file->word_size);
	ret->type = ELF64_ST_TYPE(info);
	ret->binding = ELF64_ST_BIND(info);
	ret->section = section_of(file, section, ret->value);
	ret->is_hidden = item_of(table->versions, index, 2) & VERSION_HIDDEN;
	return true;
}

bool elf_symbol_value(const struct elf_file *file, const char *name, uint64_t *ret)
{
	struct elf_symtab table = elf_symtab_of(file, SHT_SYMTAB);
	struct elf_symbol symbol;

	for (size_t i = 0; elf_symtab_get(&table, i, &symbol); i++)
		if (!strcmp(symbol.name, name)) {
			*ret = symbol.value;
			return true;
		}
	return false;
}
