/* Lines of kallsyms and of lists with sizes, well formed or not. */
#include "libformat/binary/listing.h"
#include "tests/unit/unit.h"

#include <inttypes.h>

static const struct {
	const char *line, *parsed;
} lines[] = {
	{ "ffffffff81000000 T _text\n", "ffffffff81000000|T|_text|5|" },
	{ "00000000 t hidden", "0|t|hidden|6|" },
	{ "c000 t read\t[disk]\n", "c000|t|read|4|[disk]" },
	{ "0xC0fE \t w  read  [disk]", "c0fe|w|read|4|[disk]" },
	{ "10 t two words\n", "10|t|two words|9|" },
	{ "000ffffffffffffffff T padded", "ffffffffffffffff|T|padded|6|" },
	{ "1ffffffffffffffff T too_large", "" },
	{ "0x T no_digits", "" },
	{ "-1 T signed", "" },
	{ "10T joined", "" },
	{ "10 TT long_type", "" },
	{ "10 T", "" },
	{ "10 ", "" },
	{ "", "" },
};

TEST_LOOP(a_line_of_kallsyms_is_parsed_or_refused, PREC_COUNT_OF(lines))
{
	struct prec_buf line = { 0 }, parsed = { 0 };
	struct listed_symbol symbol;

	prec_buf_text(&line, lines[_i].line);
	if (kallsyms_parse_line(prec_buf_cstr(&line), &symbol))
		prec_buf_printf(&parsed, "%" PRIx64 "|%c|%s|%zu|%s", symbol.address, symbol.type,
				symbol.name, symbol.name_length,
				symbol.module ? symbol.module : "");
	ck_assert_str_eq(prec_buf_cstr(&parsed), lines[_i].parsed);
	prec_buf_free(&line);
	prec_buf_free(&parsed);
}

TEST(a_list_goes_on_past_its_bad_lines)
{
	static const char list[] = "\xef\xbb\xbf"
				   "10 8 a [b] \r\n\n20 8\nnonsense\0 30 0x10 cu";
	struct prec_buf text = { 0 };
	struct listed_symbol symbol;
	struct listing listing;

	prec_buf_put(&text, list, sizeof(list) - 1);
	ck_assert(listing_begin(&listing, &text) && listing_next_sized(&listing, &symbol));
	ck_assert(symbol.address == 0x10 && symbol.size == 8 && !listing.unterminated);
	ck_assert_str_eq(symbol.name, "a [b]");
	ck_assert(listing_next_sized(&listing, &symbol));
	ck_assert(symbol.address == 0x30 && symbol.size == 0x10 && listing.unterminated);
	ck_assert_str_eq(symbol.name, "cu");
	ck_assert(!listing_next_sized(&listing, &symbol) && listing.bad_lines == 2);
	prec_buf_free(&text);
}
