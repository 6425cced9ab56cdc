#include "libformat/base/text.h"

#include <stdlib.h>

enum style {
	PLAIN,
	PRINTABLE,
	TERMINAL,
	JSON,
};

/* The length of the valid UTF-8 sequence at @at (RFC 3629), or 0. */
static size_t sequence_length(const uint8_t *at, size_t left)
{
	uint8_t lead = at[0];

	if (lead < 0x80)
		return 1;
	size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
	uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
	uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;

	if (lead < 0xc2 || lead > 0xf4 || length > left || at[1] < low || at[1] > high)
		return 0;
	for (size_t i = 2; i < length; i++)
		if ((at[i] & 0xc0) != 0x80)
			return 0;
	return length;
}

/*
 * The code of a valid sequence if it is C0, DEL or C1, or a mark that reverses the direction of
 * text, which can disguise a whole line. Otherwise -1.
 */
static int control_code(const uint8_t *at)
{
	int code = at[0] == 0xe2 ? 0x2000 | (at[1] & 0x3f) << 6 | (at[2] & 0x3f) : 0;

	if (at[0] < 0x20 || at[0] == 0x7f)
		return at[0];
	if (at[0] == 0xc2 && at[1] < 0xa0)
		return at[1];
	return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ? code : -1;
}

/* How many bytes at @at need no look in any style. Nearly all names are made of these. */
static size_t ordinary_length(const uint8_t *at, size_t left)
{
	size_t n = 0;

	while (n < left && at[n] >= ' ' && at[n] < 0x7f && at[n] != '\\' && at[n] != '"')
		n++;
	return n;
}

static void escape(struct prec_buf *out, const uint8_t *at, size_t left, enum style style)
{
	while (left) {
		size_t length = ordinary_length(at, left);

		prec_buf_put(out, at, length);
		at += length;
		left -= length;
		if (!left)
			break;
		length = sequence_length(at, left);
		int control = length && style != PLAIN ? control_code(at) : -1;
		bool looks_escaped = style != TERMINAL && at[0] == '\\' && left > 1 && at[1] == 'x';

		if (!length || !at[0] || looks_escaped || (style != JSON && control >= 0)) {
			prec_buf_text(out, style == JSON ? "\\\\x" : "\\x");
			prec_text_hex(out, at, 1);
			length = 1;
		} else if (control >= 0) {
			prec_buf_printf(out, "\\u%04x", (unsigned)control);
		} else {
			if (style == JSON && (at[0] == '"' || at[0] == '\\'))
				prec_buf_u8(out, '\\');
			prec_buf_put(out, at, length);
		}
		at += length;
		left -= length;
	}
}

void prec_text_utf8(struct prec_buf *out, const void *data, size_t size)
{
	escape(out, data, size, PLAIN);
}

void prec_text_printable(struct prec_buf *out, const void *data, size_t size)
{
	escape(out, data, size, PRINTABLE);
}

void prec_text_terminal(struct prec_buf *out, const void *data, size_t size)
{
	escape(out, data, size, TERMINAL);
}

void prec_text_json(struct prec_buf *out, const void *data, size_t size)
{
	prec_buf_u8(out, '"');
	escape(out, data, size, JSON);
	prec_buf_u8(out, '"');
}

void prec_text_hex(struct prec_buf *out, const void *data, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	const uint8_t *bytes = data;

	for (size_t i = 0; i < size; i++) {
		prec_buf_u8(out, digits[bytes[i] >> 4]);
		prec_buf_u8(out, digits[bytes[i] & 15]);
	}
}

uint8_t prec_hex_byte(const char *digits)
{
	return (uint8_t)strtoul((const char[]){ digits[0], digits[1], '\0' }, NULL, 16);
}

void prec_text_shell_word(struct prec_buf *out, const char *word)
{
	if (out->size)
		prec_buf_u8(out, ' ');
	if (*word && !strpbrk(word, " \t\n!\"#$&'()*;<>?[\\]^`{|}~")) {
		prec_buf_text(out, word);
		return;
	}
	prec_buf_u8(out, '\'');
	for (; *word; word++) {
		if (*word == '\'')
			prec_buf_text(out, "'\\'");
		prec_buf_u8(out, *word);
	}
	prec_buf_u8(out, '\'');
}
