/*
 * `functions` begins with a sorted index of (entry point, offset) pairs, closed by the end of the
 * last function. Each offset leads to an entry, which points into `names` and `programs`.
 */
#include "converter/symbols/elf/go_table.h"

#include "libformat/binary/elf_symtab.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
	INDEX_PAIR_BYTES = 8,
	ENTRY_NAME_AT = 4,
	ENTRY_DEPTHS_AT = 16,
	ENTRY_FLAGS_AT_1_18 = 37,
	ENTRY_FLAGS_AT_1_20 = 41,
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2,
};

static struct prec_cursor cursor_at(struct prec_bytes bytes, uint64_t offset)
{
	struct prec_cursor in = prec_cursor_over(bytes.data, bytes.size, false);

	prec_cursor_take(&in, offset);
	return in;
}

/* Zero if it lies outside. */
static uint32_t number_at(struct prec_bytes bytes, uint64_t offset, size_t width)
{
	struct prec_cursor in = cursor_at(bytes, offset);

	return (uint32_t)prec_cursor_uint(&in, width);
}

static struct prec_bytes rest_from(struct prec_bytes bytes, uint64_t offset)
{
	struct prec_cursor in = cursor_at(bytes, offset);

	return prec_cursor_bytes(&in, prec_cursor_left(&in));
}

static uint32_t start_of(const struct go_table *go, uint32_t number)
{
	return number_at(go->functions, (uint64_t)number * INDEX_PAIR_BYTES, 4);
}

static struct prec_bytes entry_of(const struct go_table *go, uint32_t number)
{
	return rest_from(go->functions,
			 number_at(go->functions, (uint64_t)number * INDEX_PAIR_BYTES + 4, 4));
}

/* The header may leave the address to a relocation. Code that fills .text can only begin there. */
static bool place_text(const struct elf_file *code, struct go_table *go)
{
	uint64_t size = start_of(go, go->count);
	const struct elf_section *text = elf_file_section(code, ".text");

	if (!text || size > text->size)
		return false;
	if (!go->text && !elf_symbol_value(code, "runtime.text", &go->text) &&
	    text->size - size < text->alignment)
		go->text = text->address;
	return go->text - text->address <= text->size - size;
}

void go_table_open(const struct elf_file *code, struct go_table *ret)
{
	const struct elf_section *section = elf_file_section(code, ".gopclntab");

	if (!section)
		section = elf_file_section(code, ".data.rel.ro.gopclntab");
	struct prec_bytes bytes = section ? section->contents : (struct prec_bytes){ 0 };

	*ret = (struct go_table){ .present =
					  bytes.size || elf_file_section(code, ".go.buildinfo") };
	struct prec_cursor in = cursor_at(bytes, 0);
	struct go_table go = *ret;
	uint32_t magic = prec_cursor_u32(&in);

	prec_cursor_take(&in, 2);
	go.quantum = prec_cursor_u8(&in);
	size_t word = prec_cursor_u8(&in);

	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || (word != 4 && word != 8))
		return;
	go.flags_at = magic == MAGIC_1_18 ? ENTRY_FLAGS_AT_1_18 : ENTRY_FLAGS_AT_1_20;
	go.count = (uint32_t)prec_cursor_uint(&in, word);
	prec_cursor_take(&in, word); /* The number of source files. */
	go.text = prec_cursor_uint(&in, word);
	go.names = rest_from(bytes, prec_cursor_uint(&in, word));
	prec_cursor_take(&in, 2 * word); /* The tables of units and of source files. */
	go.programs = rest_from(bytes, prec_cursor_uint(&in, word));
	go.functions = rest_from(bytes, prec_cursor_uint(&in, word));
	if (!in.failed && go.count < go.functions.size / INDEX_PAIR_BYTES && place_text(code, &go))
		*ret = go;
}

void go_table_add_symbols(struct pool *pool, const struct go_table *go, struct symbol_table *table)
{
	for (uint32_t i = 0; i < go->count; i++) {
		struct prec_cursor name =
			cursor_at(go->names, number_at(entry_of(go, i), ENTRY_NAME_AT, 4));
		uint32_t start = start_of(go, i), end = start_of(go, i + 1);
		struct symbol symbol = {
			.address = go->text + start,
			.size = end - start,
			.name = prec_cursor_cstr(&name),
			.binding = SYMBOL_LOCAL,
		};

		/* C code that was linked in has entries too, but they span many functions. */
		if (!name.failed && start < end && number_at(entry_of(go, i), ENTRY_DEPTHS_AT, 4))
			symbol_table_add(pool, table, &symbol);
	}
}

/* A program is pairs of a zigzag change of the value, and the distance for which it then holds. */
static bool run_program(const struct go_table *go, uint32_t program, uint64_t distance,
			uint32_t *ret)
{
	struct prec_cursor in = cursor_at(go->programs, program);
	uint32_t value = UINT32_MAX;

	for (uint64_t covered = 0; covered <= distance;) {
		uint32_t change = (uint32_t)prec_cursor_varint(&in);

		if (in.failed || (!change && covered))
			return false;
		value += change >> 1 ^ -(change & 1);
		covered += (uint64_t)(uint32_t)prec_cursor_varint(&in) * go->quantum;
	}
	*ret = value;
	return value <= INT32_MAX;
}

bool go_table_frame(const struct go_table *go, uint64_t address, struct go_frame *ret)
{
	uint64_t offset = address - go->text;
	uint32_t low = 0, high = go->count;

	if (!go->count || offset < start_of(go, 0) || offset >= start_of(go, go->count))
		return false;
	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		if (start_of(go, middle) <= offset)
			low = middle;
		else
			high = middle;
	}
	struct prec_bytes entry = entry_of(go, low);
	uint32_t program = number_at(entry, ENTRY_DEPTHS_AT, 4);
	uint32_t flags = number_at(entry, go->flags_at, 1);

	ret->is_outermost = flags & FLAG_TOP_FRAME;
	ret->switches_stack = flags & FLAG_WRITES_SP;
	return program && run_program(go, program, offset - start_of(go, low), &ret->depth);
}
