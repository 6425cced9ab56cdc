/* Numbers, sizes and times as people type and read them. */
#include "libformat/base/clock.h"
#include "libformat/cli/values.h"
#include "tests/unit/unit.h"

#define REFUSED UINT64_MAX

struct reading {
	const char *text;
	uint64_t value;
};

TEST(a_number_is_decimal_or_hexadecimal_and_all_of_its_text)
{
	static const struct reading readings[] = {
		{ "0", 0 },
		{ "010", 10 },
		{ "0x1F", 31 },
		{ "100", 100 },
		{ "101", REFUSED },
		{ "", REFUSED },
		{ "-1", REFUSED },
		{ " 1", REFUSED },
		{ "1k", REFUSED },
		{ "0x", REFUSED },
		{ "18446744073709551616", REFUSED },
	};

	for (size_t i = 0; i < PREC_COUNT_OF(readings); i++) {
		struct prec_error err;
		uint64_t value;

		if (parse_in_range(readings[i].text, 0, 100, &value, &err))
			value = REFUSED;
		ck_assert_msg(value == readings[i].value, "'%s'", readings[i].text);
	}
}

TEST(a_size_has_a_suffix_or_else_the_given_unit)
{
	static const struct reading readings[] = {
		{ "3", 3 << 12 },     { "3B", 3 },	  { "1.5k", 1536 },    { "64M", 64 << 20 },
		{ "8G", 8ull << 30 }, { "0", REFUSED },	  { "K", REFUSED },    { "-1K", REFUSED },
		{ "1X", REFUSED },    { "inf", REFUSED }, { "0x10", REFUSED }, { "1e10G", REFUSED },
	};

	for (size_t i = 0; i < PREC_COUNT_OF(readings); i++) {
		struct prec_error err;
		uint64_t value;

		if (parse_size(readings[i].text, 1 << 12, &value, &err))
			value = REFUSED;
		ck_assert_msg(value == readings[i].value, "'%s'", readings[i].text);
	}
}

TEST(a_duration_is_in_seconds_unless_it_has_a_unit)
{
	static const struct reading readings[] = {
		{ "2.5", 2500 * MILLISECOND },
		{ ".1", 100 * MILLISECOND },
		{ "7ns", 7 },
		{ "7us", 7000 },
		{ "200ms", 200 * MILLISECOND },
		{ "5m", 300 * SECOND },
		{ "1h", 3600 * SECOND },
		{ "2d", 172800 * SECOND },
		{ "0", REFUSED },
		{ "", REFUSED },
		{ "nan", REFUSED },
		{ "1 s", REFUSED },
		{ "1e6d", REFUSED },
	};
	uint64_t value;

	for (size_t i = 0; i < PREC_COUNT_OF(readings); i++) {
		struct prec_error err;

		if (parse_duration(readings[i].text, &value, &err))
			value = REFUSED;
		ck_assert_msg(value == readings[i].value, "'%s'", readings[i].text);
	}
	ck_assert(parse_time("0", &value) && value == 0);
}

TEST(a_choice_is_a_whole_word)
{
	struct prec_error err;

	ck_assert_int_eq(parse_choice("rec", "rec|perf", &err), 0);
	ck_assert_int_eq(parse_choice("perf", "rec|perf", &err), 1);
	ck_assert_int_eq(parse_choice("per", "rec|perf", &err), -1);
	ck_assert_int_eq(parse_choice("rec|perf", "rec|perf", &err), -1);
	ck_assert_int_eq(err.code, ERROR_USAGE);
}

TEST(a_list_gives_each_item_that_fits)
{
	const char *list = "a,,bcd,long";
	struct prec_error err;
	char item[4];

	ck_assert(!parse_next_item(&list, item, sizeof(item), &err) && !strcmp(item, "a"));
	ck_assert(!parse_next_item(&list, item, sizeof(item), &err) && !*item);
	ck_assert(!parse_next_item(&list, item, sizeof(item), &err) && !strcmp(item, "bcd"));
	ck_assert_int_eq(parse_next_item(&list, item, sizeof(item), &err), -1);
	list = "end";
	ck_assert(!parse_next_item(&list, item, sizeof(item), &err) && !list);
}

TEST(ranges_rise_and_have_no_loose_ends)
{
	static const char *const malformed[] = { "", "1,", "1-", "3-2", "1x", "a", "1-2-3" };
	const char *list = "-1,4-7";
	int64_t first, last;

	ck_assert(parse_next_range(&list, &first, &last) && first == -1 && last == -1);
	ck_assert(parse_next_range(&list, &first, &last) && first == 4 && last == 7 && !*list);
	for (size_t i = 0; i < PREC_COUNT_OF(malformed); i++) {
		list = malformed[i];
		ck_assert_msg(!parse_next_range(&list, &first, &last), "'%s'", malformed[i]);
	}
}

TEST(a_size_is_printed_in_the_largest_unit_that_it_fills)
{
	static const struct reading sizes[] = {
		{ "0.5 KiB", 512 },	 { "1023 KiB", 1023 << 10 }, { "1.5 MiB", 3 << 19 },
		{ "2 GiB", 2ull << 30 }, { "2048 TiB", 1ull << 51 },
	};

	for (size_t i = 0; i < PREC_COUNT_OF(sizes); i++) {
		struct size_text size = size_text(sizes[i].value);

		ck_assert_str_eq(size.text, sizes[i].text);
	}
}
