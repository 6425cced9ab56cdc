/*
 * Names for import stubs, which have no symbols. Linkers differ in the size and order of their
 * stubs, so none is named by its position: each is decoded to find the slot of the global offset
 * table that it jumps through, and takes the name of the relocation that fills that slot.
 */
#include "converter/symbols/elf/elf_symbols.h"
#include "converter/symbols/elf/instructions.h"
#include "converter/symbols/elf/relocations.h"

#define X86_STUB_BYTES 16
#define ARM64_STUB_BYTES 24

struct plt {
	struct pool *pool;
	const struct elf_file *file;
	uint64_t got;	       /* What %ebx holds in i386 stubs. */
	struct prec_map names; /* By slot. */
};

/* [endbr] [mov $index, %r11d or %ecx] [bnd] jmp *slot */
static bool decode_x86(const struct plt *plt, struct prec_cursor *code, uint64_t base,
		       uint64_t *slot)
{
	bool wide = plt->file->machine == EM_X86_64;

	skip_bytes(code, wide ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb", 4);
	if (wide ? skip_bytes(code, "\x41\xbb", 2) : skip_bytes(code, "\xb9", 1))
		prec_cursor_take(code, 4);
	skip_bytes(code, "\xf2", 1);
	if (skip_bytes(code, "\xff\x25", 2)) {
		uint32_t operand = prec_cursor_u32(code);

		*slot = wide ? base + code->pos + (uint64_t)(int32_t)operand : operand;
	} else if (!wide && skip_bytes(code, "\xff\xa3", 2)) {
		*slot = (uint32_t)(plt->got + prec_cursor_u32(code));
	} else {
		return false;
	}
	return !code->failed;
}

/* [bti c] adrp x16, page; ldr x17, [x16, #offset] */
static bool decode_arm64(struct prec_cursor *code, uint64_t base, uint64_t *slot)
{
	uint32_t adrp = prec_cursor_u32(code);

	if (adrp == ARM64_BTI_C)
		adrp = prec_cursor_u32(code);
	uint64_t page = arm64_page(adrp, base + code->pos - 4);
	uint32_t ldr = prec_cursor_u32(code);

	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return false;
	*slot = page + (uint64_t)(ldr >> 10 & 0xfff) * 8;
	return true;
}

static void add_stubs(const struct plt *plt, const struct elf_section *section,
		      struct symbol_table *table)
{
	bool arm64 = plt->file->machine == EM_AARCH64;
	size_t step = arm64 ? 4 : 8, largest = arm64 ? ARM64_STUB_BYTES : X86_STUB_BYTES;
	size_t size = section->contents.size;
	struct symbol last = { .binding = SYMBOL_GLOBAL, .stub = true };

	for (size_t at = -section->address % step; at < size; at += step) {
		struct prec_cursor code = prec_cursor_over(section->contents.data, size, false);
		uint64_t base = section->address, slot = 0;

		code.pos = at;
		if (!(arm64 ? decode_arm64(&code, base, &slot)
			    : decode_x86(plt, &code, base, &slot)))
			continue;
		if (last.name) {
			if (last.size > base + at - last.address)
				last.size = base + at - last.address;
			symbol_table_add(plt->pool, table, &last);
		}
		const char *name = prec_map_pointer(prec_map_find(&plt->names, slot));

		last.name = name ? pool_printf(plt->pool, "%s@plt", name) : NULL;
		last.address = base + at;
		last.size = size - at < largest ? size - at : largest;
		at += (code.pos - at - 1) / step * step;
	}
	if (last.name)
		symbol_table_add(plt->pool, table, &last);
}

/* A function that picks its implementation at load time is known by the address of its picker. */
static const char *indirect_name(const struct plt *plt, const struct elf_relocation *relocation,
				 const struct symbol_table *table)
{
	unsigned indirect =
		plt->file->machine == EM_AARCH64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE;

	if (relocation->type != indirect)
		return NULL;
	const struct symbol *picker = symbol_table_find(table, relocation->addend);

	if (!picker || picker->address != relocation->addend)
		return NULL;
	return pool_printf(plt->pool, "%.*s", (int)strcspn(picker->name, "@"), picker->name);
}

static void name_slots(struct plt *plt, const struct elf_section *section,
		       const struct symbol_table *table)
{
	const struct elf_section *linked = elf_file_section_at(plt->file, section->link);
	struct prec_cursor in = elf_section_cursor(plt->file, section);
	struct elf_relocation relocation;
	struct elf_symbol entry;

	if (!linked || (plt->file->sections_are_inferred && !section->link))
		return;
	struct elf_symtab symbols = elf_symtab_of(plt->file, linked->type);

	while (take_relocation(plt->file, section, &in, &relocation)) {
		const char *name = NULL;

		if (!relocation.symbol)
			name = indirect_name(plt, &relocation, table);
		else if (elf_symtab_get(&symbols, relocation.symbol, &entry))
			name = entry.name;
		if (name && *name)
			pool_map_put(plt->pool, &plt->names, relocation.slot, name);
	}
}

/* Where sections are inferred, only the slots that nothing but a stub jumps through have names. */
static bool holds_stubs(const struct elf_file *file, const struct elf_section *section)
{
	const char *name = section->name;

	if (file->sections_are_inferred)
		return section->flags & SHF_EXECINSTR;
	return !strcmp(name, ".plt") || prec_starts_with(name, ".plt.") || !strcmp(name, ".iplt");
}

void plt_symbols_add(struct pool *pool, const struct elf_file *file, struct symbol_table *table)
{
	struct plt plt = { .pool = pool, .file = file };
	uint16_t machine = file->machine;
	const struct elf_section *got;

	if (file->type == ET_REL ||
	    (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64))
		return;
	if ((got = elf_file_section(file, ".got.plt")) || (got = elf_file_section(file, ".got")))
		plt.got = got->address;
	elf_for_each_section(file, section)
		if (holds_dynamic_relocations(section))
			name_slots(&plt, section, table);
	elf_for_each_section(file, section)
		if (holds_stubs(file, section))
			add_stubs(&plt, section, table);
	prec_map_free(&plt.names);
}
