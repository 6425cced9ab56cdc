/* Combining a build's files: each kind of information comes from the first file that has it. */
#include "converter/symbols/modules/binary.h"

#include <stdlib.h>

#include "converter/symbols/base/listing.h"
#include "converter/symbols/elf/eh_frame.h"
#include "converter/symbols/elf/elf_symbols.h"

struct binary *binary_create(struct pool *pool)
{
	struct binary *binary = calloc(1, sizeof(*binary));

	if (pool_check(pool, binary))
		binary->references = 1;
	return binary;
}

void binary_release(struct binary *binary)
{
	if (!binary || --binary->references)
		return;
	debug_info_close(binary->debug_info);
	if (binary->eh_frame)
		dwarf_cfi_end(binary->eh_frame);
	dwarf_end(binary->debug_frame_owner);
	if (!binary->borrows_table)
		symbol_table_free(&binary->table);
	ranges_free(&binary->frames);
	prec_buf_free(&binary->listed);
	elf_file_release(binary->code);
	elf_file_release(binary->symbols);
	elf_file_release(binary->dwarf);
	elf_file_release(binary->shared_dwarf);
	elf_file_release(binary->mini_debug);
	free(binary);
}

void binary_adopt(struct binary *binary, struct elf_file *file)
{
	if (file->has_code && !binary->code) {
		binary->code = elf_file_hold(file);
		go_table_open(file, &binary->go);
	}
	if (file->has_dwarf && !binary->dwarf) {
		binary->dwarf = elf_file_hold(file);
		/* An earlier table may have been stripped in part; one beside DWARF is whole. */
		if (file->has_symbols) {
			elf_file_release(binary->symbols);
			binary->symbols = NULL;
		}
	}
	if (file->has_symbols && !binary->symbols)
		binary->symbols = elf_file_hold(file);
}

bool binary_has_names(const struct binary *binary)
{
	return binary->symbols || binary->dwarf || binary->listed.size || binary->go.count ||
	       (binary->code && elf_file_section(binary->code, ".gnu_debugdata", NULL));
}

uint16_t binary_machine(const struct binary *binary)
{
	if (!binary)
		return 0;
	const struct elf_file *const files[] = { binary->code, binary->symbols, binary->dwarf };

	for (size_t i = 0; i < PREC_COUNT_OF(files); i++)
		if (files[i])
			return files[i]->header.e_machine;
	return 0;
}

static void add_listed_symbols(struct pool *pool, struct binary *binary)
{
	struct listing listing;
	struct symbol symbol;

	listing_begin(pool, &listing, &binary->listed);
	while (listing_next_sized(&listing, &symbol))
		symbol_table_add(pool, &binary->table, &symbol);
}

void binary_index(struct pool *pool, struct binary *binary)
{
	const struct elf_file *code = binary->code;
	struct symbol_table *table = &binary->table;

	binary->indexed = true;
	if (code)
		eh_frame_ranges(pool, code, &binary->frames);
	if (code && !binary->symbols)
		binary->mini_debug = elf_file_mini_debug(pool, code);
	const struct elf_file *full = binary->symbols ? binary->symbols : binary->mini_debug;

	if (full)
		elf_symbols_add(pool, full, SHT_SYMTAB, &binary->frames, table);
	else if (binary->listed.size)
		add_listed_symbols(pool, binary);
	else
		go_table_add_symbols(pool, &binary->go, table);
	/* Only a table beside DWARF is sure to repeat the exported names. */
	if (code && !(full && full == binary->dwarf))
		elf_symbols_add(pool, code, SHT_DYNSYM, &binary->frames, table);
	symbol_table_finish(pool, table);
	if (code) {
		size_t before = table->count;

		plt_symbols_add(pool, code, table);
		if (table->count > before)
			symbol_table_finish(pool, table);
	}
	pool_check_errno(pool);
}

static bool has_debug_frame(const struct elf_file *file)
{
	return file && (elf_file_section(file, ".debug_frame", NULL) ||
			elf_file_section(file, ".zdebug_frame", NULL));
}

static void open_cfi(struct pool *pool, struct binary *binary)
{
	struct elf_file *const files[] = { binary->dwarf, binary->symbols, binary->code };

	binary->cfi_opened = true;
	if (binary->code)
		binary->eh_frame = dwarf_getcfi_elf(binary->code->elf);
	for (size_t i = 0; i < PREC_COUNT_OF(files) && !binary->debug_frame_owner; i++)
		if (has_debug_frame(files[i]))
			binary->debug_frame_owner = debug_begin(pool, files[i]);
	binary->debug_frame = dwarf_getcfi(binary->debug_frame_owner);
}

Dwarf_Frame *binary_frame(struct pool *pool, struct binary *binary, uint64_t address)
{
	Dwarf_Frame *frame = NULL;

	if (!binary->cfi_opened)
		open_cfi(pool, binary);
	if (dwarf_cfi_addrframe(binary->eh_frame, address, &frame) != 0 &&
	    dwarf_cfi_addrframe(binary->debug_frame, address, &frame) != 0)
		frame = NULL;
	pool_check_errno(pool);
	return frame;
}

struct prec_bytes binary_code(const struct binary *binary, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; binary->code && gelf_getphdr(binary->code->elf, i, &segment); i++) {
		struct prec_bytes file = elf_file_bytes(binary->code);
		struct prec_cursor in = prec_cursor_over(file.data, file.size, false);
		uint64_t within = address - segment.p_vaddr;

		if (segment.p_type != PT_LOAD || within >= segment.p_filesz)
			continue;
		prec_cursor_take(&in, segment.p_offset + within);
		return prec_cursor_bytes(&in, segment.p_filesz - within);
	}
	return (struct prec_bytes){ 0 };
}
