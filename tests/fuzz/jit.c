/*
 * JIT maps and dumps, and the small parsers beside them: lists of symbols and unwind expressions.
 * Input: a byte that selects one, and its file.
 */
#include "converter/symbols/jit/jit_cfi.h"
#include "converter/symbols/jit/jit_times.h"
#include "converter/symbols/kernel/kallsyms.h"
#include "converter/unwind/expression.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static void look_up_code(struct pool *pool, struct jit_code *code)
{
	struct ranges ranges = { 0 };

	for (size_t i = 0; i < code->count; i++) {
		const struct jit_function *function = &code->items[i];

		REQUIRE(function->size <= JIT_MAX_FUNCTION_BYTES);
		fuzz_touch(function->name, strlen(function->name));
		jitdump_line(pool, function, function->address + function->size / 2);
		struct jit_cfi cfi = jit_cfi_open(pool, function, EM_X86_64,
						  function->address + function->size / 2);

		jit_cfi_close(&cfi);
		ranges_add(pool, &ranges, function->address, function->address + function->size, i);
	}
	ranges_sort(&ranges);
	for (size_t i = 0; i < code->count; i++) {
		uint64_t address = code->items[i].address + 1;

		for (const struct range *range = ranges_find(&ranges, address); range;
		     range = ranges_outer(&ranges, range, address))
			REQUIRE(address - code->items[range->value].address <
				code->items[range->value].size);
	}
	ranges_free(&ranges);
	free(code->items);
}

static void parse_map(struct pool *pool, struct prec_buf *file)
{
	struct jit_code code = { 0 };

	jit_map_parse(pool, file, &code);
	if (code.count)
		jit_map_date(prec_buf_bytes(file), prec_buf_bytes(file), code.items, code.count);
	look_up_code(pool, &code);
}

static void parse_dump(struct pool *pool, struct prec_buf *file)
{
	struct prec_bytes dump = { fuzz_copy(file->data, file->size), file->size };
	struct jit_clock clock = {
		true, "31 1000000 5 100 65535 1", { dump.data, dump.size % 128 }, dump.size % 3
	};
	struct jit_code code = { 0 };

	elf_version(EV_CURRENT);
	jitdump_parse(pool, dump, clock, &code);
	look_up_code(pool, &code);
	free((void *)dump.data);
}

static void look_up_symbols(struct pool *pool, struct symbol_table *table)
{
	symbol_table_finish(pool, table);
	for (size_t i = 0; i < table->count; i++) {
		uint64_t address = table->items[i].address + 1;
		const struct symbol *found = symbol_table_find(table, address);

		REQUIRE(!found || found->address <= address);
		REQUIRE(symbol_table_named(pool, table, table->items[i].name, NULL));
		if (found)
			symbol_table_32_bit_entry(table, found);
	}
	symbol_table_free(table);
}

static void parse_kallsyms(struct pool *pool, struct prec_buf *file)
{
	struct kallsyms_marks marks = { 0 };
	struct symbol_table table = { 0 };

	kallsyms_add(pool, file, "_text", &table, &marks);
	kallsyms_compare_size(&marks, 0x1000);
	look_up_symbols(pool, &table);
}

static void parse_sized_symbols(struct pool *pool, struct prec_buf *file)
{
	struct symbol_table table = { 0 };

	kallsyms_add_sized(pool, file, &table);
	look_up_symbols(pool, &table);
}

/* Each operation is its byte and two varints. The file also serves as the stack. */
static void evaluate(struct pool *pool, struct prec_buf *file)
{
	struct prec_cursor in = prec_cursor_over(file->data, file->size, false);
	Dwarf_Op *ops = pool_alloc(pool, (file->size + 1) * sizeof(*ops));
	uint8_t *bytes = fuzz_copy(file->data, file->size);
	struct stack_copy stack = { bytes, 8, file->size, file->size & 1 ? 4 : 8,
				    .is_pruned = file->size & 2 };
	struct frame_state state = { .known = 0xffff };
	size_t count = 0;
	uint64_t result;

	for (; prec_cursor_left(&in) && !in.failed; count++) {
		ops[count].atom = prec_cursor_u8(&in);
		ops[count].number = prec_cursor_varint(&in);
		ops[count].number2 = prec_cursor_varint(&in);
	}
	expression_evaluate((struct expression){ ops, count }, &state, 16, &stack, &result);
	free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const parsers[])(struct pool *,
				       struct prec_buf *) = { parse_map, parse_dump, parse_kallsyms,
							      parse_sized_symbols, evaluate };
	struct prec_buf file = { 0 };
	struct pool pool = { 0 };

	if (!size)
		return 0;
	prec_buf_put(&file, data + 1, size - 1);
	parsers[data[0] % PREC_COUNT_OF(parsers)](&pool, &file);
	REQUIRE(!pool.failed);
	prec_buf_free(&file);
	pool_free(&pool);
	return 0;
}
