/* Escapes, measures and shortens UTF-8 text. The C library decodes it and knows the widths. */
#include "tools/perfq/text/text.h"

#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#define MAX_NESTING 16 /* Brackets nested deeper are dropped together with this level. */
#define NOT_UTF8 ((wchar_t)-1)

static bool terminal_is_utf8;

struct character {
	wchar_t code; /* Or NOT_UTF8. */
	size_t bytes;
};

bool text_init(void)
{
	terminal_is_utf8 = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	return setlocale(LC_CTYPE, "C.UTF-8") != NULL;
}

bool text_terminal_is_utf8(void)
{
	return terminal_is_utf8;
}

static struct character decode(const char *text, size_t length)
{
	mbstate_t state = { 0 };
	wchar_t code;

	if ((unsigned char)*text < 0x80)
		return (struct character){ (unsigned char)*text, 1 };
	size_t bytes = mbrtowc(&code, text, length, &state);

	if (bytes > length || code > 0x10ffff)
		return (struct character){ NOT_UTF8, 1 };
	return (struct character){ code, bytes };
}

/* Marks that reverse the direction of text count as controls: they can disguise a whole line. */
static bool is_printable(wchar_t code)
{
	bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	return code != NOT_UTF8 && iswprint(code) && !reorders;
}

/* The length in bytes of the printable start of @text. */
static size_t printable_span(const char *text, size_t length)
{
	size_t span = 0;

	while (span < length) {
		struct character next = decode(text + span, length - span);

		if (!is_printable(next.code))
			break;
		span += next.bytes;
	}
	return span;
}

bool text_is_printable(const char *text, size_t length)
{
	return printable_span(text, length) == length;
}

void text_write(FILE *file, const char *text, size_t length)
{
	for (size_t at = 0; at < length;) {
		size_t span = printable_span(text + at, length - at);

		fwrite(text + at, 1, span, file);
		at += span;
		if (at < length)
			fprintf(file, "\\x%02x", (unsigned char)text[at++]);
	}
}

char *text_escape(const char *text, size_t length)
{
	char *escaped = malloc(text_is_printable(text, length) ? length + 1 : 4 * length + 1);
	char *end = escaped;

	if (!escaped)
		return NULL;
	for (size_t at = 0; at < length;) {
		size_t span = printable_span(text + at, length - at);

		end = mempcpy(end, text + at, span);
		at += span;
		if (at < length)
			end += sprintf(end, "\\x%02x", (unsigned char)text[at++]);
	}
	*end = '\0';
	return escaped;
}

static size_t width_of(struct character character)
{
	return is_printable(character.code) ? wcwidth(character.code) : 1;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	for (size_t at = 0, length = strlen(text); at < length;) {
		struct character next = decode(text + at, length - at);

		width += width_of(next);
		at += next.bytes;
	}
	return width;
}

size_t text_prefix(const char *text, size_t width)
{
	size_t at = 0, length = strlen(text);

	while (at < length) {
		struct character next = decode(text + at, length - at);

		if (width_of(next) > width)
			break;
		width -= width_of(next);
		at += next.bytes;
	}
	return at;
}

/* How many bytes at @at belong to the name of an operator, whose brackets do not nest. */
static size_t operator_length(const char *at)
{
	size_t length = strlen("operator");

	if (strncmp(at, "operator", length) != 0)
		return 0;
	if (strncmp(at + length, "()", 2) == 0)
		return length + 2;
	return length + strspn(at + length, "<>=-");
}

/*
 * Put ".." for whatever is inside brackets nested @level deep. A bracket that opens the name is
 * left alone: in Rust's <Type as Trait>::method it holds the better half.
 */
static void collapse(char *text, int level)
{
	char *out = text, *inside = NULL;
	int depth = text[0] == '<' ? -1 : 0;

	for (const char *at = text; *at;) {
		size_t length = operator_length(at);
		bool opens = !length && (*at == '<' || *at == '(');
		bool closes = !length && (*at == '>' || *at == ')') && depth > 0;

		if (closes && depth-- == level && inside && out - inside > 2)
			out = mempcpy(inside, "..", 2);
		length = length ? length : 1;
		memmove(out, at, length);
		out += length;
		at += length;
		if (opens && ++depth == level)
			inside = out;
	}
	*out = '\0';
}

/* The end gets the larger share, and all of a qualified name: the function's own name is there. */
static void cut_middle(char *text, size_t width)
{
	size_t whole = text_width(text);

	if (whole <= width)
		return;
	if (width < 4) {
		text[text_prefix(text, width)] = '\0';
		return;
	}
	size_t head_width = strstr(text, "::") ? 0 : (width - 2) / 3,
	       tail_width = width - 2 - head_width;
	char *head_end = text + text_prefix(text, head_width);
	char *tail = text + text_prefix(text, whole - tail_width);

	if (text_width(tail) > tail_width)
		tail += decode(tail, strlen(tail)).bytes;
	memmove(head_end + 2, tail, strlen(tail) + 1);
	head_end[0] = head_end[1] = '.';
}

void text_collapse(char *text)
{
	collapse(text, 1);
}

void text_shorten(char *text, size_t width)
{
	for (int level = MAX_NESTING; level > 0 && text_width(text) > width; level--)
		collapse(text, level);
	cut_middle(text, width);
}

void json_write_string(FILE *file, const char *text, size_t length)
{
	fputc('"', file);
	for (size_t at = 0; at < length;) {
		struct character next = decode(text + at, length - at);

		if (next.code == NOT_UTF8)
			fprintf(file, "\\\\x%02x", (unsigned char)text[at]);
		else if (next.code == '"' || next.code == '\\')
			fprintf(file, "\\%c", text[at]);
		else if (next.code <= 0xffff && !is_printable(next.code))
			fprintf(file, "\\u%04x", (unsigned)next.code);
		else
			fwrite(text + at, 1, next.bytes, file);
		at += next.bytes;
	}
	fputc('"', file);
}
