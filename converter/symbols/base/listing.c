/* A line ends at LF, CR or NUL; fields are separated by any spaces and tabs. */
#include "converter/symbols/base/listing.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void listing_begin(struct pool *pool, struct listing *listing, struct prec_buf *text)
{
	char *start = prec_buf_cstr(text);

	*listing = (struct listing){ 0 };
	if (!pool_check(pool, start))
		return;
	listing->next = start;
	listing->end = start + text->size;
	if (prec_starts_with(start, BYTE_ORDER_MARK))
		listing->next += strlen(BYTE_ORDER_MARK);
}

/* The next line that is not blank, without blanks at either end. */
static char *next_line(struct listing *listing)
{
	while (listing->next != listing->end) {
		char *line = listing->next + strspn(listing->next, BLANKS);
		size_t length = strcspn(line, "\r\n");

		listing->unterminated = line + length == listing->end;
		listing->next = line + length + !listing->unterminated;
		while (length && isblank((unsigned char)line[length - 1]))
			length--;
		line[length] = '\0';
		if (length)
			return line;
	}
	return NULL;
}

/* A number in hex, with or without 0x, and the blanks that must follow it. */
static bool take_number(char **text, uint64_t *ret)
{
	int saved_errno = errno;
	char *end;

	if (!isxdigit((unsigned char)**text))
		return false;
	errno = 0;
	*ret = strtoull(*text, &end, 16);
	bool fits = !errno;

	errno = saved_errno;
	*text = end + strspn(end, BLANKS);
	return fits && *text != end;
}

bool listing_next_sized(struct listing *listing, struct symbol *ret)
{
	for (char *line; (line = next_line(listing)); listing->bad_lines++) {
		*ret = (struct symbol){ .binding = SYMBOL_GLOBAL };
		if (take_number(&line, &ret->address) && take_number(&line, &ret->size)) {
			ret->name = line;
			return true;
		}
	}
	return false;
}

bool listing_next_kallsyms(struct listing *listing, struct symbol *ret, bool *is_code)
{
	for (char *line; (line = next_line(listing)); listing->bad_lines++) {
		*ret = (struct symbol){ .binding = SYMBOL_GLOBAL };
		if (take_number(&line, &ret->address) && isblank((unsigned char)line[1])) {
			*is_code = strchr("tTwW", *line);
			ret->name = line + 1 + strspn(line + 1, BLANKS);
			return true;
		}
	}
	return false;
}

void listing_split_group(struct symbol *symbol)
{
	char *name_end = strpbrk(symbol->name, BLANKS);

	if (!name_end)
		return;
	const char *group = name_end + strspn(name_end, BLANKS);

	if (*group == '[') {
		*name_end = '\0';
		symbol->group = group;
	}
}
