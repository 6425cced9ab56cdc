#include "converter/symbols/modules/binary.h"

#include <stdlib.h>

#include "converter/symbols/elf/eh_frame.h"
#include "converter/symbols/elf/elf_symbols.h"
#include "converter/symbols/elf/loader_tables.h"
#include "converter/symbols/modules/entry.h"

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
	build_files_release(&binary->files);
	elf_file_release(binary->shared_dwarf);
	elf_file_release(binary->mini_debug);
	free(binary);
}

bool binary_has_names(const struct binary *binary)
{
	return binary->files.symbols || binary->files.dwarf || binary->listed.size ||
	       binary->go.count ||
	       (binary->files.code && elf_file_section(binary->files.code, ".gnu_debugdata"));
}

uint16_t binary_machine(const struct binary *binary)
{
	const struct elf_file *file = binary ? build_files_base(&binary->files) : NULL;

	return file ? file->machine : 0;
}

void binary_take_code(struct pool *pool, struct binary *binary)
{
	elf_infer_sections(pool, binary->files.code);
	go_table_open(binary->files.code, &binary->go);
}

uint64_t binary_shift(const struct binary *binary, const struct elf_file *file)
{
	uint64_t shift;

	return layout_shift(file, build_files_base(&binary->files), &shift) ? shift : 0;
}

/* GNU ld folds nothing. Where no signature is left, it is known by its code beginning a page. */
static bool may_be_folded(const struct elf_file *file)
{
	static const char *const folders[] = { "LLD", "mold", "rustc" };

	if (!file)
		return false;
	const struct elf_section *comment = elf_file_section(file, ".comment");
	const struct prec_segment *code = main_code_segment(file->segments, file->segment_count);

	for (size_t i = 0; comment && comment->contents.size && i < PREC_COUNT_OF(folders); i++)
		if (memmem(comment->contents.data, comment->contents.size, folders[i],
			   strlen(folders[i])))
			return true;
	return elf_file_section(file, ".note.gnu.gold-version") ||
	       (!comment && code && code->address % 4096);
}

static void add_listed_symbols(struct pool *pool, struct binary *binary)
{
	struct listing listing;
	struct listed_symbol listed;

	pool_check(pool, listing_begin(&listing, &binary->listed));
	while (listing_next_sized(&listing, &listed)) {
		struct symbol symbol = symbol_from_listing(&listed);

		symbol_table_add(pool, &binary->table, &symbol);
	}
}

/* Code that has no symbol, but is known by its instructions. */
static void add_recognized_symbols(struct pool *pool, struct binary *binary)
{
	size_t before = binary->table.count;

	plt_symbols_add(pool, binary->files.code, &binary->table);
	if (!binary_has_names(binary))
		entry_symbols_add(pool, binary);
	if (binary->table.count > before)
		symbol_table_finish(pool, &binary->table);
}

void binary_index(struct pool *pool, struct binary *binary)
{
	const struct elf_file *code = binary->files.code;
	struct symbol_table *table = &binary->table;

	binary->indexed = true;
	binary->may_be_folded = may_be_folded(binary->files.symbols ? binary->files.symbols : code);
	if (code)
		eh_frame_ranges(pool, code, &binary->frames);
	if (code && !binary->files.symbols)
		binary->mini_debug = elf_load_mini_debug(pool, code);
	const struct elf_file *full =
		binary->files.symbols ? binary->files.symbols : binary->mini_debug;

	if (full)
		elf_symbols_add(pool, full, SHT_SYMTAB, binary_shift(binary, full), &binary->frames,
				table);
	else if (binary->listed.size)
		add_listed_symbols(pool, binary);
	else
		go_table_add_symbols(pool, &binary->go, table);
	/* Only a table beside DWARF is sure to repeat the exported names. */
	if (code && !(full && full == binary->files.dwarf))
		elf_symbols_add(pool, code, SHT_DYNSYM, 0, &binary->frames, table);
	symbol_table_finish(pool, table);
	if (code)
		add_recognized_symbols(pool, binary);
	pool_check_errno(pool);
}

static bool has_debug_frame(const struct elf_file *file)
{
	return file &&
	       (elf_file_section(file, ".debug_frame") || elf_file_section(file, ".zdebug_frame"));
}

void binary_open_cfi(struct pool *pool, struct binary *binary)
{
	struct elf_file *const files[] = { binary->files.dwarf, binary->files.symbols,
					   binary->files.code };

	if (binary->cfi_opened)
		return;
	binary->cfi_opened = true;
	if (binary->files.code)
		binary->eh_frame = dwarf_getcfi_elf(elf_handle(pool, binary->files.code));
	for (size_t i = 0; i < PREC_COUNT_OF(files) && !binary->debug_frame_owner; i++)
		if (has_debug_frame(files[i])) {
			binary->debug_frame_owner = debug_begin(pool, files[i]);
			binary->debug_frame_shift = binary_shift(binary, files[i]);
		}
	binary->debug_frame = dwarf_getcfi(binary->debug_frame_owner);
}

Dwarf_Frame *binary_frame(struct pool *pool, struct binary *binary, uint64_t address)
{
	Dwarf_Frame *frame = NULL;

	if (dwarf_cfi_addrframe(binary->eh_frame, address, &frame) != 0 &&
	    dwarf_cfi_addrframe(binary->debug_frame, address - binary->debug_frame_shift, &frame) !=
		    0)
		frame = NULL;
	pool_check_errno(pool);
	return frame;
}

struct prec_bytes binary_code(const struct binary *binary, uint64_t address)
{
	return binary->files.code ? elf_file_bytes_at(binary->files.code, address)
				  : (struct prec_bytes){ 0 };
}

bool binary_has_v8(struct binary *binary)
{
	const struct symbol_table *table = &binary->table;

	for (size_t i = 0; !binary->sought_v8 && i < table->count; i++)
		binary->has_v8 |= !strcmp(table->items[i].name, "_ZN2v82V810GetVersionEv");
	binary->sought_v8 = true;
	return binary->has_v8;
}
