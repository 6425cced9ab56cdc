/* Ranges, symbol tables, kallsyms, demangling and source paths. */
#include <stdlib.h>

#include "converter/symbols/base/sort.h"
#include "converter/symbols/dwarf/source_path.h"
#include "converter/symbols/kernel/kallsyms.h"
#include "libformat/binary/demangle.h"
#include "tests/unit/unit.h"

static const char *name_at(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(table, address);

	return symbol ? symbol->name : NULL;
}

TEST_LOOP(ranges_find_all_that_hold_an_address, 50)
{
	struct pool pool = { 0 };
	struct ranges ranges = { 0 };
	uint64_t state = _i, starts[40], ends[40];

	for (size_t i = 0; i < PREC_COUNT_OF(starts); i++) {
		starts[i] = unit_random(&state) % 200;
		ends[i] = starts[i] + unit_random(&state) % 30;
		ranges_add(&pool, &ranges, starts[i], ends[i], i);
	}
	ranges_sort(&ranges);
	for (uint64_t address = 0; address < 240; address++) {
		uint64_t expected = 0, found = 0;

		for (size_t i = 0; i < PREC_COUNT_OF(starts); i++)
			expected |= (uint64_t)(starts[i] <= address && address < ends[i]) << i;
		for (const struct range *range = ranges_find(&ranges, address); range;
		     range = ranges_outer(&ranges, range, address))
			found |= 1ULL << range->value;
		ck_assert_uint_eq(found, expected);
	}
	ranges_free(&ranges);
}
END_TEST

static int compare_pairs(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;
	size_t i = a[0] == b[0];

	return (a[i] > b[i]) - (a[i] < b[i]);
}

/* The addresses differ in @_i bits. With 0, only their ties are out of order. */
TEST_LOOP(sorting_by_address_gives_what_qsort_does, 65)
{
	uint64_t state = _i, ours[1000][2], theirs[1000][2];

	for (size_t i = 0; i < PREC_COUNT_OF(ours); i++) {
		ours[i][0] = ~(_i ? prec_mix(unit_random(&state)) >> (64 - _i) : 0);
		ours[i][1] = unit_random(&state);
	}
	memcpy(theirs, ours, sizeof(ours));
	sort_by_address(ours, PREC_COUNT_OF(ours), sizeof(*ours), compare_pairs);
	qsort(theirs, PREC_COUNT_OF(theirs), sizeof(*theirs), compare_pairs);
	ck_assert_mem_eq(ours, theirs, sizeof(ours));
}
END_TEST

TEST(aliases_labels_and_gaps)
{
	static const struct symbol symbols[] = {
		{ .address = 100, .size = 10, .name = "weak", .binding = SYMBOL_WEAK },
		{ .address = 100, .size = 10, .name = "__libc_malloc", .binding = SYMBOL_GLOBAL },
		{ .address = 100, .size = 10, .name = "malloc", .binding = SYMBOL_GLOBAL },
		{ .address = 104, .size = 900, .name = "label", .inferred = true },
		{ .address = 120, .size = 900, .name = "sizeless", .inferred = true },
		{ .address = 130, .size = 20, .name = "outer" },
		{ .address = 135, .size = 5, .name = "nested" },
		{ .address = UINT64_MAX - 4, .size = 100, .name = "wraps" },
	};
	struct symbol_table table = { 0 };
	struct pool pool = { 0 };

	for (size_t i = 0; i < PREC_COUNT_OF(symbols); i++)
		symbol_table_add(&pool, &table, &symbols[i]);
	symbol_table_finish(&pool, &table);
	ck_assert_pstr_eq(name_at(&table, 50), NULL);
	ck_assert_pstr_eq(name_at(&table, 105), "malloc");
	ck_assert_pstr_eq(name_at(&table, 110), NULL);
	ck_assert_pstr_eq(name_at(&table, 129), "sizeless");
	ck_assert_pstr_eq(name_at(&table, 136), "nested");
	ck_assert_pstr_eq(name_at(&table, 140), "outer");
	ck_assert_pstr_eq(name_at(&table, 150), NULL);
	ck_assert_pstr_eq(name_at(&table, UINT64_MAX - 1), "wraps");
	const struct symbol *weak = symbol_table_named(&pool, &table, "weak", NULL);

	ck_assert_uint_eq(weak->address, 100);
	ck_assert_ptr_null(symbol_table_named(&pool, &table, "weak", weak));
	symbol_table_free(&table);
}
END_TEST

TEST(kallsyms_symbols_end_at_the_next_of_any_type)
{
	struct symbol_table table = { 0 };
	struct kallsyms_marks marks;
	struct prec_buf text = { 0 };
	struct pool pool = { 0 };

	prec_buf_text(&text, "0000000000000000 A fixed_percpu_data\n"
			     "ffffffff81000000 T _text\n"
			     "ffffffff81000000 T startup\n"
			     "ffffffff81000100 t helper\r\n"
			     "ffffffff81000200 D data\n"
			     "ffffffff81003000 T _etext\n"
			     "ffffffffc0005000 t other\t[b]\n"
			     "ffffffffc0000010 t probe\t[snd_hda]\n");
	kallsyms_add(&pool, &text, "_text", &table, &marks);
	symbol_table_finish(&pool, &table);
	ck_assert_pstr_eq(name_at(&table, 0xffffffff810000ff), "startup");
	ck_assert_pstr_eq(name_at(&table, 0xffffffff810001ff), "helper");
	ck_assert_pstr_eq(name_at(&table, 0xffffffff81000200), NULL);
	ck_assert_pstr_eq(name_at(&table, 0xffffffff81003000), NULL);
	ck_assert_pstr_eq(name_at(&table, 0xffffffffc0000fff), "probe");
	ck_assert_pstr_eq(name_at(&table, 0xffffffffc0001000), NULL);
	ck_assert_int_eq(kallsyms_compare_size(&marks, 0x3000), KALLSYMS_SIZE_AGREES);
	ck_assert_int_eq(kallsyms_compare_size(&marks, 0x4000), KALLSYMS_SIZE_DIFFERS);
	ck_assert_int_eq(kallsyms_compare_size(&marks, 0x3f000000), KALLSYMS_SIZE_UNKNOWN);
	symbol_table_free(&table);
	prec_buf_free(&text);
}
END_TEST

static const char *const demangled[][2] = {
	{ "main", "main" },
	{ "_ZN4shop5priceEi", "shop::price" },
	{ "_ZN4shop5priceEi.cold", "shop::price" },
	{ "_ZdlPv@plt", "operator delete@plt" },
	{ "clock_gettime@@GLIBC_2.17", "clock_gettime" },
	{ "example.com/a@v1.F", "example.com/a@v1.F" },
	{ "_ZN3std2rt10lang_start17h0123456789abcdefE", "std::rt::lang_start" },
	{ "_ZN3std2rt10lang_start17h0123456789abcdefE.llvm.123", "std::rt::lang_start" },
	{ "_RINvCs1234_4demo3hothEB2_", "demo::hot::<u8>" },
	{ "_D4shop6Basket5totalMxFiZi", "shop.Basket.total" },
	{ "_D4shop__T4foldTiZQiFiZi", "shop.fold!(int).fold" },
	{ "_Draw", "_Draw" },
	{ "_D3nonsense", "_D3nonsense" },
	{ "camlBasket__total_271", "Basket.total" },
	{ "camlStdlib__List.map2_33", "Stdlib.List.map2" },
	{ "camlBasket__$2b$21_305", "Basket.+!" },
	{ "camlBasket__Fruit__my__sum_7", "Basket.Fruit.my__sum" },
	{ "camlBasket__fun_12", "Basket.fun_12" },
	{ "caml_alloc_small", "caml_alloc_small" },
	{ "camlIDL_free", "camlIDL_free" },
	{ "_Znonsense", "_Znonsense" },
};

TEST_LOOP(demangles, PREC_COUNT_OF(demangled))
{
	static char out[DEMANGLE_MAX_BYTES];

	ck_assert_uint_eq(demangle(demangled[_i][0], out), strlen(demangled[_i][1]));
	ck_assert_str_eq(out, demangled[_i][1]);
}
END_TEST

TEST(a_long_name_is_demangled)
{
	static char out[DEMANGLE_MAX_BYTES];
	struct prec_buf name = { 0 };

	prec_buf_text(&name, "_ZN");
	for (int i = 0; i < 300; i++)
		prec_buf_text(&name, "9namespace");
	prec_buf_text(&name, "1fEv");
	ck_assert_uint_eq(demangle(prec_buf_cstr(&name), out), 300 * strlen("namespace::") + 1);
	prec_buf_free(&name);
}
END_TEST

/* Each delegate takes two of the one before it. */
TEST(a_d_name_that_expands_without_end_stays_mangled)
{
	static char out[DEMANGLE_MAX_BYTES];
	struct prec_buf name = { 0 };

	prec_buf_text(&name, "_D1fFDFiiiiZv");
	for (int i = 0; i < 60; i++)
		prec_buf_text(&name, "DFQkQmZv");
	prec_buf_text(&name, "Zv");
	ck_assert_uint_eq(demangle(prec_buf_cstr(&name), out), name.size);
	prec_buf_free(&name);
}
END_TEST

TEST(a_name_that_expands_without_end_stays_mangled)
{
	static char out[DEMANGLE_MAX_BYTES];
	struct prec_buf name = { 0 };

	/* Each argument is a pair of the one before it. */
	prec_buf_text(&name, "_Z1fI1pIiiE");
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		prec_buf_printf(&name, "S0_IS%c_S%c_E", *digit, *digit);
	prec_buf_text(&name, "Evv");
	demangle(prec_buf_cstr(&name), out);
	ck_assert_str_eq(out, prec_buf_cstr(&name));
	prec_buf_free(&name);
}
END_TEST

static const char *const paths[][3] = {
	{ "/build", "a.c", "/build/a.c" },
	{ "/build/x", "../src/./a.c", "/build/src/a.c" },
	{ "/build", "/usr//include/a.h", "/usr/include/a.h" },
	{ "./nptl", "./nptl/../sysdeps/a.c", "sysdeps/a.c" },
	{ NULL, "../../a/../b.c", "../../b.c" },
	{ NULL, "", NULL },
};

TEST_LOOP(source_paths_are_tidied, PREC_COUNT_OF(paths))
{
	struct pool pool = { 0 };

	ck_assert_pstr_eq(source_path(&pool, paths[_i][0], paths[_i][1]), paths[_i][2]);
	pool_free(&pool);
}
END_TEST
