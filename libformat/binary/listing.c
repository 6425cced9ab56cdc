/* A line ends at LF, CR or NUL; fields are separated by any spaces and tabs. */
#include "libformat/binary/listing.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static char *skip_blanks(char *text)
{
	while (is_blank(*text))
		text++;
	return text;
}

bool listing_begin(struct listing *listing, struct prec_buf *text)
{
	char *start = prec_buf_cstr(text);

	*listing = (struct listing){ 0 };
	if (!start)
		return false;
	listing->next = start;
	listing->end = start + text->size;
	if (prec_starts_with(start, BYTE_ORDER_MARK))
		listing->next += strlen(BYTE_ORDER_MARK);
	return true;
}

/* The next line that is not blank, without blanks at either end. */
static char *next_line(struct listing *listing)
{
	while (listing->next != listing->end) {
		char *line = skip_blanks(listing->next);
		size_t length = strcspn(line, "\r\n");

		listing->unterminated = line + length == listing->end;
		listing->next = line + length + !listing->unterminated;
		while (length && is_blank(line[length - 1]))
			length--;
		line[length] = '\0';
		if (length)
			return line;
	}
	return NULL;
}

/*
 * A number in hex, with or without 0x, and the blanks that must follow it. Returns what is after
 * them; or NULL. strtoull() would take a fifth of rec's time for the kernel's list.
 */
static inline char *take_number(char *text, uint64_t *ret)
{
	static const uint8_t one_more[256] = {
		['0'] = 1,  ['1'] = 2,	['2'] = 3,  ['3'] = 4,	['4'] = 5,  ['5'] = 6,
		['6'] = 7,  ['7'] = 8,	['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12,
		['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16, ['A'] = 11, ['B'] = 12,
		['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16,
	};
	uint64_t value = 0;

	if (text[0] == '0' && (text[1] == 'x' || text[1] == 'X'))
		text += 2;
	if (!one_more[(uint8_t)*text])
		return NULL;
	while (*text == '0')
		text++;
		/* A further digit would not fit, and is no blank. */
#pragma GCC unroll 16
	for (int i = 0; i < 16; i++) {
		if (!one_more[(uint8_t)*text])
			break;
		value = value * 16 + one_more[(uint8_t)*text++] - 1;
	}
	*ret = value;
	return is_blank(*text) ? skip_blanks(text + 1) : NULL;
}

bool listing_next_sized(struct listing *listing, struct listed_symbol *ret)
{
	for (char *line; (line = next_line(listing)); listing->bad_lines++) {
		*ret = (struct listed_symbol){ 0 };
		line = take_number(line, &ret->address);
		if (line && (ret->name = take_number(line, &ret->size)))
			return true;
	}
	return false;
}

inline void kallsyms_split_module(struct listed_symbol *symbol)
{
	char *end = symbol->name + strcspn(symbol->name, " \t\n"), *rest = skip_blanks(end);

	if (rest != end) {
		char *line_end = strchrnul(rest, '\n');

		*line_end = '\0';
		if (*rest == '[')
			symbol->module = rest;
		else
			end = line_end;
	}
	*end = '\0';
	symbol->name_length = end - symbol->name;
}

bool kallsyms_parse_line(char *line, struct listed_symbol *ret)
{
	*ret = (struct listed_symbol){ 0 };
	line = take_number(line, &ret->address);
	if (!line || !line[0] || !is_blank(line[1]))
		return false;
	ret->type = line[0];
	ret->name = skip_blanks(line + 2);
	kallsyms_split_module(ret);
	return true;
}

bool listing_next_kallsyms(struct listing *listing, struct listed_symbol *ret)
{
	for (char *line; (line = next_line(listing)); listing->bad_lines++)
		if (kallsyms_parse_line(line, ret))
			return true;
	return false;
}
