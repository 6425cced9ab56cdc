#include "converter/symbols/elf/loader_tables.h"

#include <dwarf.h>
#include <stdlib.h>
#include <sys/param.h>

/* The sections that are made, by index. One for each segment of code comes after them. */
enum {
	DYNSTR = 1,
	DYNSYM,
	VERSIONS,
	RELOCATIONS,
	PLT_RELOCATIONS,
	GOT,
	EH_FRAME,
	FIXED_SECTIONS,
};

static struct prec_cursor cursor_at(const struct elf_file *file, uint64_t address)
{
	struct prec_bytes bytes =
		address ? elf_file_bytes_at(file, address) : (struct prec_bytes){ 0 };

	return prec_cursor_over(bytes.data, bytes.size, file->big_endian);
}

/* 0 if there is no such entry. */
static uint64_t dynamic_value(const struct elf_file *file, uint64_t wanted)
{
	struct prec_cursor in = cursor_at(file, file->dynamic.address);

	for (uint64_t tag; (tag = prec_cursor_uint(&in, file->word_size)) != DT_NULL;) {
		uint64_t value = prec_cursor_uint(&in, file->word_size);

		if (tag == wanted)
			return value;
	}
	return 0;
}

/* The last symbol ends the chain that begins at the highest bucket. */
static uint64_t count_by_gnu_hash(const struct elf_file *file, struct prec_cursor in)
{
	uint64_t buckets = prec_cursor_u32(&in), first = prec_cursor_u32(&in), last = 0;

	prec_cursor_take(&in, 4 + prec_cursor_u32(&in) * (uint64_t)file->word_size);
	while (buckets-- && !in.failed) {
		uint64_t start = prec_cursor_u32(&in);

		last = MAX(last, start);
	}
	if (last < first)
		return first;
	prec_cursor_take(&in, 4 * (last - first));
	while (!(prec_cursor_u32(&in) & 1) && !in.failed)
		last++;
	return last + 1;
}

/* Only the hash tables tell, and of programs not even they need cover the imports. */
static uint64_t count_symbols(const struct elf_file *file, size_t entry_size)
{
	uint64_t gnu = dynamic_value(file, DT_GNU_HASH);
	struct prec_cursor in = cursor_at(file, gnu ? gnu : dynamic_value(file, DT_HASH));
	uint64_t symbols = dynamic_value(file, DT_SYMTAB), names = dynamic_value(file, DT_STRTAB);

	if (!gnu) {
		prec_cursor_take(&in, 4);
		return prec_cursor_u32(&in);
	}
	uint64_t count = count_by_gnu_hash(file, in);

	/* With nothing to export, GNU ld hashes none. It puts the names next. */
	return count > 1 || names < symbols ? count : (names - symbols) / entry_size;
}

static uint64_t eh_frame_address(const struct elf_file *file)
{
	uint64_t index = file->eh_frame_index.address;
	struct prec_cursor in = cursor_at(file, index);
	uint8_t version = prec_cursor_u8(&in), encoding = prec_cursor_u8(&in);

	prec_cursor_take(&in, 2);
	if (version != 1 || encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
		return 0;
	return index + 4 + (uint64_t)(int32_t)prec_cursor_u32(&in);
}

/* It ends with its segment, if that is sooner. */
static struct elf_section section_at(const struct elf_file *file, const char *name, uint32_t type,
				     uint32_t link, uint64_t address, uint64_t size)
{
	struct prec_cursor in = cursor_at(file, address);

	size = MIN(size, in.size);
	return (struct elf_section){
		name, type, link, SHF_ALLOC, address, .size = size, .contents = { in.data, size }
	};
}

static void infer_tables(const struct elf_file *file, struct elf_section *sections)
{
	size_t entry_size = file->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	uint64_t count = count_symbols(file, entry_size);

	sections[0].name = "";
	sections[DYNSTR] =
		section_at(file, ".dynstr", SHT_STRTAB, 0, dynamic_value(file, DT_STRTAB),
			   dynamic_value(file, DT_STRSZ));
	sections[DYNSYM] = section_at(file, ".dynsym", SHT_DYNSYM, DYNSTR,
				      dynamic_value(file, DT_SYMTAB), count * entry_size);
	sections[VERSIONS] = section_at(file, ".gnu.version", SHT_GNU_versym, DYNSYM,
					dynamic_value(file, DT_VERSYM), count * 2);
	sections[RELOCATIONS] =
		section_at(file, ".rela.dyn", SHT_RELA, 0, dynamic_value(file, DT_RELA),
			   dynamic_value(file, DT_RELASZ));
	sections[PLT_RELOCATIONS] = section_at(
		file, ".rela.plt", dynamic_value(file, DT_PLTREL) == DT_REL ? SHT_REL : SHT_RELA,
		DYNSYM, dynamic_value(file, DT_JMPREL), dynamic_value(file, DT_PLTRELSZ));
	sections[GOT] = section_at(file, ".got.plt", SHT_PROGBITS, 0,
				   dynamic_value(file, DT_PLTGOT), file->word_size);
	sections[EH_FRAME] =
		section_at(file, ".eh_frame", SHT_PROGBITS, 0, eh_frame_address(file), UINT64_MAX);
}

void elf_infer_sections(struct pool *pool, struct elf_file *file)
{
	elf_for_each_section(file, section)
		if (section->flags & SHF_EXECINSTR)
			return;
	struct elf_section *sections =
		calloc(FIXED_SECTIONS + file->segment_count, sizeof(*sections));
	size_t count = FIXED_SECTIONS;

	if (!pool_check(pool, sections))
		return;
	infer_tables(file, sections);
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct prec_segment *segment = &file->segments[i];
		struct prec_bytes code = elf_file_bytes_at(file, segment->address);

		if (segment->flags & PF_X)
			sections[count++] = (struct elf_section){ "",
								  SHT_PROGBITS,
								  0,
								  SHF_ALLOC | SHF_EXECINSTR,
								  segment->address,
								  .size = code.size,
								  .contents = code };
	}
	free(file->sections);
	file->sections = sections;
	file->section_count = count;
	file->sections_are_inferred = true;
}
