/* In JSON, addresses and masks are strings of hex: many readers keep only 53 bits of a number. */
#include "tools/recfile/fields.h"

#include "libformat/base/text.h"

/* This is most of a dump's work, and printf would take three times as long. */
static void put_digits(struct prec_buf *out, uint64_t number, unsigned base)
{
	char digits[20];
	size_t at = sizeof(digits);

	do {
		digits[--at] = "0123456789abcdef"[base == 16 ? number % 16 : number % 10];
		number = base == 16 ? number / 16 : number / 10;
	} while (number);
	prec_buf_put(out, digits + at, sizeof(digits) - at);
}

static void put_name(const struct field_printer *printer, const char *name)
{
	if (printer->follows_value)
		prec_buf_u8(printer->out, printer->json ? ',' : ' ');
	if (!name)
		return;
	if (printer->json)
		prec_buf_u8(printer->out, '"');
	prec_buf_text(printer->out, name);
	prec_buf_text(printer->out, printer->json ? "\":" : "=");
}

static void put_hex(const struct field_printer *printer, const struct prec_value *value)
{
	if (printer->json)
		prec_buf_u8(printer->out, '"');
	if (value->kind == PREC_VALUE_BYTES) {
		prec_text_hex(printer->out, value->bytes.data, value->bytes.size);
	} else {
		prec_buf_text(printer->out, "0x");
		put_digits(printer->out, value->number, 16);
	}
	if (printer->json)
		prec_buf_u8(printer->out, '"');
}

static void put_text(const struct field_printer *printer, struct prec_bytes text)
{
	if (printer->json) {
		prec_text_json(printer->out, text.data, text.size);
		return;
	}
	prec_buf_u8(printer->out, '"');
	prec_text_printable(printer->out, text.data, text.size);
	prec_buf_u8(printer->out, '"');
}

void field_print(void *context, const struct prec_value *value)
{
	struct field_printer *printer = context;
	bool negative = value->kind == PREC_VALUE_SIGNED && value->number >> 63;

	if (value->kind != PREC_VALUE_END)
		put_name(printer, value->name);
	printer->follows_value = true;
	switch (value->kind) {
	case PREC_VALUE_UNSIGNED:
	case PREC_VALUE_SIGNED:
		if (negative)
			prec_buf_u8(printer->out, '-');
		put_digits(printer->out, negative ? -value->number : value->number, 10);
		break;
	case PREC_VALUE_HEX:
	case PREC_VALUE_BYTES:
		put_hex(printer, value);
		break;
	case PREC_VALUE_TEXT:
		put_text(printer, value->bytes);
		break;
	case PREC_VALUE_LIST:
	case PREC_VALUE_OBJECT:
		printer->lists = printer->lists << 1 | (value->kind == PREC_VALUE_LIST);
		printer->follows_value = false;
		prec_buf_u8(printer->out, printer->lists & 1 ? '[' : '{');
		break;
	case PREC_VALUE_END:
		prec_buf_u8(printer->out, printer->lists & 1 ? ']' : '}');
		printer->lists >>= 1;
		break;
	}
}
