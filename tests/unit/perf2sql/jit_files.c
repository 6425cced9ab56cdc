/* The parsers of JIT maps and jitdump files. */
#include <stdlib.h>

#include "converter/symbols/jit/jit_code.h"
#include "tests/unit/unit.h"

static const char *const spellings[] = {
	"1000 20 JS:*one a.js:1\n2000 8 two\n",
	"1000 20 JS:*one a.js:1\r\n2000 8 two\r\n",
	"1000 20 JS:*one a.js:1\r2000 8 two\r",
	"0x0000000000001000 0X20 JS:*one a.js:1\n0x2000 0x8 two\n",
	"\n\n  1000\t20   JS:*one a.js:1 \t\n \n2000 8 two\n\n",
	"\357\273\2771000 20 JS:*one a.js:1\n2000 8 two",
	"1000 20 JS:*one a.js:1\n2000 8 two\n3000 1",
	"title\n1000 20 JS:*one a.js:1\n-1 5 x\n10000000000000000 5 x\n1 ffffffffff x\n2000 8 two\n",
};

TEST_LOOP(maps_read_alike_however_they_are_spelt, PREC_COUNT_OF(spellings))
{
	struct jit_code code = { 0 };
	struct prec_buf text = { 0 };
	struct pool pool = { 0 };

	prec_buf_text(&text, spellings[_i]);
	jit_map_parse(&pool, &text, &code);
	ck_assert_uint_eq(code.count, 2);
	ck_assert_uint_eq(code.items[0].address, 0x1000);
	ck_assert_uint_eq(code.items[0].size, 0x20);
	ck_assert_str_eq(code.items[0].name, "JS:*one a.js:1");
	ck_assert_str_eq(code.items[1].name, "two");
	free(code.items);
	prec_buf_free(&text);
}
END_TEST

static void put_words(struct prec_buf *dump, size_t width, size_t count, const uint64_t *words)
{
	for (size_t i = 0; i < count; i++)
		prec_buf_uint(dump, width, words[i]);
}

static void put_header(struct prec_buf *dump, uint64_t flags)
{
	put_words(dump, 4, 6, (uint64_t[]){ 0x4A695444, 1, 40, 62, 0, 7 });
	put_words(dump, 8, 2, (uint64_t[]){ 0, flags });
}

static void put_load(struct prec_buf *dump)
{
	put_words(dump, 4, 2, (uint64_t[]){ 0, 56 + 4 + 8 });
	put_words(dump, 8, 6, (uint64_t[]){ 20, 0, 0x1000, 0x1000, 8, 99 });
	prec_buf_put(dump, "one", 4);
	prec_buf_zeros(dump, 8);
}

/* Lines for, the load of, and a move of one function; at times 10, 20 and 30. */
static struct prec_buf example_dump(bool big_endian, uint64_t flags)
{
	struct prec_buf dump = { .big_endian = big_endian };

	put_header(&dump, flags);

	put_words(&dump, 4, 2, (uint64_t[]){ 2, 32 + 16 + 5 + 16 + 2 });
	put_words(&dump, 8, 4, (uint64_t[]){ 10, 0x1000, 2, 0x1002 });
	put_words(&dump, 4, 2, (uint64_t[]){ 5, 0 });
	prec_buf_put(&dump, "a.js", 5);
	prec_buf_u64(&dump, 0x1004);
	put_words(&dump, 4, 2, (uint64_t[]){ 6, 0 });
	prec_buf_put(&dump, "\xff", 2);

	put_load(&dump);

	put_words(&dump, 4, 2, (uint64_t[]){ 1, 64 });
	put_words(&dump, 8, 7, (uint64_t[]){ 30, 0, 0x5000, 0x1000, 0x5000, 8, 99 });
	return dump;
}

static const struct jit_clock monotonic = { .is_monotonic = true };

TEST_LOOP(a_dump_gives_times_moves_and_lines_in_either_byte_order, 2)
{
	struct prec_buf dump = example_dump(_i, 0);
	struct jit_code code = { 0 };
	struct pool pool = { 0 };

	ck_assert_uint_eq(
		jitdump_parse(&pool, (struct prec_bytes){ dump.data, dump.size }, monotonic, &code),
		0);
	ck_assert_uint_eq(code.count, 2);
	const struct jit_function *moved = &code.items[1];

	ck_assert(moved->earliest_ns == 30 && moved->latest_ns == 30 && moved->address == 0x5000);
	ck_assert_str_eq(moved->name, "one");
	ck_assert_uint_eq(jitdump_line(&pool, moved, 0x5001).line, 0);
	ck_assert_uint_eq(jitdump_line(&pool, moved, 0x5003).line, 5);
	ck_assert_uint_eq(jitdump_line(&pool, moved, 0x5007).line, 6);
	ck_assert_str_eq(jitdump_line(&pool, moved, 0x5007).file, "a.js");
	free(code.items);
	prec_buf_free(&dump);
	pool_free(&pool);
}
END_TEST

#define BYTES(text)                                       \
	{                                                 \
		(const uint8_t *)(text), sizeof(text) - 1 \
	}

static const struct {
	struct prec_bytes file, padding;
	uint64_t count; /* That the table claims. It has two entries. */
	bool is_sound;
} line_tables[] = {
	{ BYTES("a.js"), BYTES(""), 2, true },
	{ BYTES("\303\244 b.js"), BYTES("\0\0\0\0\0\0\0"), 2, true },
	{ BYTES("a.js"), BYTES("\0\0\0\0\0\0\0\0"), 2, false },
	{ BYTES("a.js"), BYTES("x"), 2, false },
	{ BYTES("a.js"), BYTES(""), 1, false },
	{ BYTES("a.js"), BYTES(""), UINT64_MAX, false },
	{ BYTES("Q\0\0\0\0\0\0\0\0\0junk"), BYTES(""), 2, false },
	{ BYTES("\x12Q\x03"), BYTES(""), 2, false },
	{ BYTES("7\xa9\x96"), BYTES(""), 2, false },
};

TEST_LOOP(a_line_table_must_add_up_and_name_files_in_text, PREC_COUNT_OF(line_tables))
{
	struct prec_bytes file = line_tables[_i].file, padding = line_tables[_i].padding;
	struct prec_buf dump = { 0 };
	struct jit_code code = { 0 };
	struct pool pool = { 0 };

	put_header(&dump, 0);
	put_words(&dump, 4, 2, (uint64_t[]){ 2, 32 + 2 * (17 + file.size) + padding.size });
	put_words(&dump, 8, 3, (uint64_t[]){ 10, 0x1000, line_tables[_i].count });
	for (uint64_t i = 0; i < 2; i++) {
		put_words(&dump, 8, 2, (uint64_t[]){ 0x1000 + 4 * i, 5 + i });
		prec_buf_put(&dump, file.data, file.size + 1);
	}
	prec_buf_put(&dump, padding.data, padding.size);
	put_load(&dump);
	jitdump_parse(&pool, (struct prec_bytes){ dump.data, dump.size }, monotonic, &code);
	ck_assert_uint_eq(code.count, 1);
	struct source_line found = jitdump_line(&pool, code.items, 0x1001);
	bool is_sound = line_tables[_i].is_sound;

	ck_assert(code.items->lines_damaged == !is_sound);
	ck_assert_pstr_eq(found.file, is_sound ? (const char *)file.data : NULL);
	ck_assert_uint_eq(found.line, is_sound ? 5 : 0);
	free(code.items);
	prec_buf_free(&dump);
	pool_free(&pool);
}
END_TEST

TEST(raw_ticks_need_the_recordings_conversion)
{
	struct prec_buf dump = example_dump(false, 1);
	struct prec_bytes bytes = { dump.data, dump.size };
	struct jit_code code = { 0 };
	struct pool pool = { 0 };

	jitdump_parse(&pool, bytes, monotonic, &code);
	jitdump_parse(&pool, bytes, (struct jit_clock){ .time_conv = "1 3 1000 0 0 0" }, &code);
	ck_assert_uint_eq(code.items[0].latest_ns, UINT64_MAX);
	ck_assert_uint_eq(code.items[2].latest_ns, 1000 + 20 * 3 / 2);
	free(code.items);
	prec_buf_free(&dump);
}
END_TEST

TEST(a_dump_cut_anywhere_keeps_its_whole_records)
{
	struct prec_buf dump = example_dump(false, 0);

	for (size_t size = 0; size < dump.size; size++) {
		struct jit_code code = { 0 };
		struct pool pool = { 0 };

		jitdump_parse(&pool, (struct prec_bytes){ dump.data, size }, monotonic, &code);
		ck_assert_uint_eq(code.count, size >= dump.size - 64);
		free(code.items);
	}
	prec_buf_free(&dump);
}
END_TEST
