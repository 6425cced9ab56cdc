/*
 * Finding Go's table. A C linker may have merged it into another section, and left its addresses
 * to relocations. The runtime's description of the module points to it, and tells the rest.
 */
#include "converter/symbols/elf/go_table.h"
#include "converter/symbols/elf/relocations.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* Words of the module's description. The place of the last changes from release to release. */
enum {
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_DATA_FIRST = 38,
	MODULE_DATA_LAST = 50,
};

/* The first relocation without a symbol that has this slot, or else this addend. */
static bool find_relocation(const struct elf_file *file, uint64_t slot, uint64_t addend,
			    struct elf_relocation *ret)
{
	elf_for_each_section(file, section) {
		struct prec_cursor in = elf_section_cursor(file, section);

		while (holds_dynamic_relocations(section) &&
		       take_relocation(file, section, &in, ret))
			if (!ret->symbol && (slot ? ret->slot == slot : ret->addend == addend))
				return true;
	}
	return false;
}

static uint64_t pointer_at(const struct elf_file *file, uint64_t module, size_t word)
{
	uint64_t address = module + word * file->word_size;
	struct prec_bytes bytes = elf_file_bytes_at(file, address);
	struct prec_cursor in = prec_cursor_over(bytes.data, bytes.size, false);
	uint64_t value = prec_cursor_uint(&in, file->word_size);
	struct elf_relocation relocation;

	return !value && find_relocation(file, address, 0, &relocation) ? relocation.addend : value;
}

/* The description begins with the addresses of the table and of its names. 0 if there is none. */
static uint64_t find_module(const struct elf_file *file, uint64_t table, uint64_t names)
{
	struct elf_relocation relocation;

	if (find_relocation(file, 0, table, &relocation) &&
	    pointer_at(file, relocation.slot, MODULE_NAMES) == names)
		return relocation.slot;
	for (size_t i = file->segment_count; i--;) {
		uint64_t start = file->segments[i].address;
		struct prec_bytes bytes = elf_file_bytes_at(file, start);
		size_t word = file->word_size;

		for (size_t at = -start % word;
		     file->segments[i].flags & PF_W && at + word <= bytes.size; at += word)
			if (prec_load(bytes.data + at, word, false) == table &&
			    pointer_at(file, start + at, MODULE_NAMES) == names)
				return start + at;
	}
	return 0;
}

static bool read_table(const struct elf_file *file, uint64_t address, struct go_table *go)
{
	struct prec_bytes bytes = elf_file_bytes_at(file, address);
	struct prec_cursor in = prec_cursor_over(bytes.data, bytes.size, false);
	struct prec_bytes *const parts[] = { &go->names, &go->units, &go->files, &go->programs,
					     &go->functions };
	uint32_t magic = prec_cursor_u32(&in), padding = prec_cursor_u16(&in);
	size_t word = file->word_size;

	go->quantum = prec_cursor_u8(&in);
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding || prec_cursor_u8(&in) != word)
		return false;
	go->is_1_18 = magic == MAGIC_1_18;
	go->count = (uint32_t)prec_cursor_uint(&in, word);
	prec_cursor_take(&in, 2 * word); /* The number of files, and perhaps the code's address. */
	for (size_t i = 0; i < PREC_COUNT_OF(parts); i++) {
		uint64_t offset = prec_cursor_uint(&in, word);

		if (in.failed || offset >= bytes.size)
			return false;
		*parts[i] = (struct prec_bytes){ bytes.data + offset, bytes.size - offset };
	}
	uint64_t module = find_module(file, address, address + (go->names.data - bytes.data));

	if (!module || go->count >= go->functions.size / GO_INDEX_PAIR_BYTES)
		return false;
	go->text = pointer_at(file, module, MODULE_TEXT);
	for (size_t i = MODULE_DATA_FIRST; i <= MODULE_DATA_LAST; i++) {
		go->data = elf_file_bytes_at(file, pointer_at(file, module, i));
		if (go_table_has_inlines(go))
			return true;
	}
	go->data = (struct prec_bytes){ 0 };
	return true;
}

/* A program can hold others as data, so only so many places are tried. */
static bool search(const struct elf_file *file, struct go_table *go)
{
	int tries = 16;

	for (size_t i = 0; i < file->segment_count; i++) {
		uint64_t start = file->segments[i].address;
		struct prec_bytes bytes = elf_file_bytes_at(file, start);

		for (size_t at = -start % 4; at + 8 <= bytes.size && tries; at += 4) {
			if ((prec_load32(bytes.data + at, false) | 1) != MAGIC_1_20 ||
			    prec_load16(bytes.data + at + 4, false) ||
			    bytes.data[at + 7] != file->word_size)
				continue;
			if (read_table(file, start + at, go))
				return true;
			tries--;
		}
	}
	return false;
}

void go_table_open(const struct elf_file *code, struct go_table *ret)
{
	const struct elf_section *section = elf_file_section(code, ".gopclntab");
	bool may_be_go = code->sections_are_inferred || elf_file_section(code, ".go.buildinfo");

	if (section ? !read_table(code, section->address, ret) : !may_be_go || !search(code, ret))
		*ret = (struct go_table){ 0 };
}
