/* The recorder's table of kernel functions gives back the names and sizes that went in. */
#include "recorder/capture/kallsyms.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>

static int list_symbol(void *found, const struct kernel_symbol *symbol, struct prec_error *err)
{
	(void)err;
	prec_buf_printf(found, "%" PRIx64 " %" PRIx64 " %s\n", symbol->start, symbol->size,
			symbol->name);
	return 0;
}

static void check(const char *list, const uint64_t *addresses, size_t count, const char *expected)
{
	FILE *file = tmpfile();
	struct kallsyms table = { 0 };
	struct prec_buf found = { 0 };
	struct prec_error err;
	char path[32];

	ck_assert(file && fputs(list, file) >= 0 && fflush(file) == 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(file));
	ck_assert_int_eq(kallsyms_load(&table, path, &err), 0);
	ck_assert_int_eq(kallsyms_find(&table, addresses, count, list_symbol, &found, &err), 0);
	prec_buf_u8(&found, 0);
	ck_assert_msg(strcmp((char *)found.data, expected) == 0, "found %.1000s", found.data);
	prec_buf_free(&found);
	kallsyms_deinit(&table);
	fclose(file);
}

TEST(names_that_share_a_start_stay_whole)
{
	const uint64_t addresses[] = { 0xfff,  0x1000, 0x101f, 0x1020, 0x1030, 0x1040,
				       0x1050, 0x1060, 0x1070, 0x9000, 0x9010, 0x9020 };

	check("1000 T __cfi_read_page\n"
	      "1010 T read_page\n"
	      "1020 t read\n"
	      "1030 t __pfx_reader\n"
	      "1040 t reader\n"
	      "1050 t __cfi_\n"
	      "1060 t __cfi___cfi_reader\n"
	      "1070 T _etext\n"
	      "9010 t read_more\t[disk]\n"
	      "9000 t read\t[disk]\n"
	      "9020 t read_more\t[net]\n",
	      addresses, PREC_COUNT_OF(addresses),
	      "1000 10 __cfi_read_page\n"
	      "1010 10 read_page\n"
	      "1020 10 read\n"
	      "1040 10 reader\n"
	      "1050 10 __cfi_\n"
	      "1060 10 __cfi___cfi_reader\n"
	      "9000 10 read\t[disk]\n"
	      "9010 ff0 read_more\t[disk]\n"
	      "9020 fe0 read_more\t[net]\n");
}

TEST(every_function_of_a_long_list_is_found)
{
	static uint64_t addresses[5000];
	struct prec_buf list = { 0 }, expected = { 0 };
	uint64_t seed = 1, start = 0xffffffff81000000;

	for (size_t i = 0; i < PREC_COUNT_OF(addresses); i++) {
		uint64_t size = 1 + unit_random(&seed) % 500;
		int width = (int)(unit_random(&seed) % 500);

		prec_buf_printf(&list, "%" PRIx64 " T f%0*zu\n", start, width, i);
		prec_buf_printf(&expected, "%" PRIx64 " %" PRIx64 " f%0*zu\n", start, size, width,
				i);
		addresses[i] = start + unit_random(&seed) % size;
		start += size;
	}
	prec_buf_printf(&list, "%" PRIx64 " T _etext\n", start);
	prec_buf_u8(&list, 0);
	prec_buf_u8(&expected, 0);
	check((char *)list.data, addresses, PREC_COUNT_OF(addresses), (char *)expected.data);
	prec_buf_free(&list);
	prec_buf_free(&expected);
}
