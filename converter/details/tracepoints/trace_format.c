/*
 * Only a format's field lines are read. They come in two groups, each ended by an empty line: the
 * fields that all tracepoints have, and its own. One of them looks like this, with tabs:
 *
 *	field:char comm[16]; offset:8; size:16; signed:1;
 *
 * Offsets and sizes are the recording's claims, and are checked against each payload.
 */
#include "converter/details/tracepoints/trace_format.h"

#include <stdlib.h>
#include <sys/param.h>

#define DIGITS "0123456789"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

/* A field's C declaration: "TYPE NAME", "TYPE NAME[LENGTH]" or "TYPE[] NAME". */
struct declaration {
	const char *type;
	bool is_array, is_pointer;
	uint64_t length; /* 0 unless LENGTH is a plain number: it can be any expression. */
};

static bool is_integer_width(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static size_t element_size(const struct declaration *declared, uint32_t size, size_t long_size)
{
	const char *type = declared->type, *space = strrchr(type, ' ');

	if (declared->length && size)
		return size / declared->length;
	if (declared->is_pointer)
		return long_size;
	if (strstr(type, "long long") || strstr(type, "u64") || strstr(type, "s64"))
		return 8;
	if (strstr(type, "long"))
		return long_size;
	if ((declared->is_array && !strcmp(space ? space + 1 : type, "int")) ||
	    strstr(type, "u32") || strstr(type, "s32"))
		return 4;
	return strstr(type, "short") || strstr(type, "u16") || strstr(type, "s16") ? 2 : 1;
}

/* Arrays of unsigned bytes hold such things as addresses. */
static bool is_text(const struct declaration *declared)
{
	return strstr(declared->type, "char") && !strstr(declared->type, "unsigned char") &&
	       !declared->is_pointer;
}

static void classify(struct trace_field *field, const struct declaration *declared,
		     size_t long_size)
{
	field->type = TRACE_BYTES;
	field->place = field->size ? TRACE_FIXED : TRACE_TAIL;
	if (field->size == 4 && prec_starts_with(declared->type, "__data_loc"))
		field->place = TRACE_DATA_LOC;
	if (field->size == 4 && prec_starts_with(declared->type, "__rel_loc"))
		field->place = TRACE_REL_LOC;
	bool is_single = field->place == TRACE_FIXED && !declared->is_array;

	field->width = is_single ? field->size : element_size(declared, field->size, long_size);
	if (!is_integer_width(field->width) ||
	    (field->place == TRACE_FIXED && field->size % field->width))
		return;
	if (is_single)
		field->type = TRACE_INTEGER;
	else if (field->width > 1)
		field->type = TRACE_ARRAY;
	else if (is_text(declared))
		field->type = TRACE_STRING;
}

/* Move @end back, but not past @start, over the characters of @set. */
static char *back_over(const char *start, char *end, const char *set)
{
	while (end > start && strchr(set, end[-1]))
		end--;
	return end;
}

/* The number that is all there is between the brackets @open and @close, or 0. */
static uint64_t plain_length(const char *open, const char *close)
{
	char *end;
	uint64_t length = strtoull(open + 1, &end, 0);

	return end + strspn(end, "uUlL ") == close ? length : 0;
}

/* Cut @text into its parts. Returns the name, or NULL if it is no declaration. */
static const char *split_declaration(char *text, struct declaration *ret)
{
	char *end = strchr(text, '\0'), *open = strchr(text, '['), *close = strrchr(text, ']');

	if (open ? !close || close < open : close != NULL)
		return NULL;
	*ret = (struct declaration){ .type = text, .is_array = open != NULL };
	if (open)
		ret->length = plain_length(open, close);
	end = back_over(text, close && !close[1] ? open : end, " ");
	char *name = back_over(text, end, WORD);
	char *type_end = back_over(text, open && open < name ? open : name, " ");

	if (name == end || type_end == text)
		return NULL;
	ret->is_pointer = memchr(text, '*', type_end - text) != NULL;
	*MIN(type_end, name - 1) = *end = '\0';
	return name;
}

/* Pass over blanks, and then over @word if it is next. */
static bool take(char **at, const char *word)
{
	*at += strspn(*at, " \t");
	if (!prec_starts_with(*at, word))
		return false;
	*at += strlen(word);
	return true;
}

static bool take_number(char **at, const char *key, uint32_t *ret)
{
	if (!take(at, key) || !strspn(*at, DIGITS))
		return false;
	uint64_t number = strtoull(*at, at, 10);

	*ret = MIN(number, UINT32_MAX);
	return take(at, ";");
}

static bool parse_field(char *line, size_t long_size, struct trace_field *ret)
{
	struct declaration declared;
	uint32_t is_signed = 0;

	if (!take(&line, "field:"))
		return false;
	ret->name = split_declaration(strsep(&line, ";"), &declared);
	if (!ret->name || !line || !take_number(&line, "offset:", &ret->offset) ||
	    !take_number(&line, "size:", &ret->size))
		return false;
	/* Before Linux 2.6.33 the line ends here. */
	if (*line && (!take_number(&line, "signed:", &is_signed) || *line))
		return false;
	ret->is_signed = is_signed;
	classify(ret, &declared, long_size);
	return true;
}

/* Add the field of each line. Returns 1, 0 if they are not usable, or -1. */
static int parse_group(struct trace_format *format, char *lines, bool big_endian, size_t long_size,
		       struct prec_error *err)
{
	while (lines) {
		struct trace_field field = { .big_endian = big_endian };

		if (!parse_field(strsep(&lines, "\n"), long_size, &field))
			return 0;
		if (!strcmp(field.name, "common_type"))
			continue;
		if (format->count + 1 == TRACE_MAX_FIELDS)
			return 0;
		if (!prec_grow(format->fields, format->capacity, format->count + 1))
			return prec_fail_memory(err);
		format->fields[format->count++] = field;
	}
	return 1;
}

int trace_format_init(struct trace_format *format, const char *text, bool big_endian,
		      size_t long_size, struct prec_error *err)
{
	static const char heading[] = "\nformat:\n";

	*format = (struct trace_format){ .text = strdup(text) };
	if (!format->text)
		return prec_fail_memory(err);
	char *common = strstr(format->text, heading);
	char *own = common ? strstr(common, "\n\n") : NULL;
	char *end = own ? strstr(own + 1, "\n\n") : NULL;

	if (!end || own < common + strlen(heading))
		return 0;
	*own = *end = '\0';
	int usable =
		parse_group(format, end > own + 1 ? own + 2 : NULL, big_endian, long_size, err);

	if (usable <= 0)
		return usable;
	return parse_group(format, common + strlen(heading), big_endian, long_size, err);
}

void trace_format_deinit(struct trace_format *format)
{
	free(format->text);
	free(format->fields);
}

const struct trace_field *trace_format_find(const struct trace_format *format, const char *name,
					    enum trace_type type)
{
	for (size_t i = 0; i < format->count; i++)
		if (format->fields[i].type == type && !strcmp(format->fields[i].name, name))
			return &format->fields[i];
	return NULL;
}

static int64_t load_integer(const struct trace_field *field, const uint8_t *at)
{
	uint64_t value = prec_load(at, field->width, field->big_endian);

	return (int64_t)(field->is_signed ? prec_sign_extend(value, (size_t)8 * field->width)
					  : value);
}

/* Where the field's bytes are. False if they are not all in @payload. */
static bool locate(const struct trace_field *field, struct prec_bytes payload,
		   struct prec_bytes *ret)
{
	struct prec_cursor c = prec_cursor_over(payload.data, payload.size, field->big_endian);
	uint64_t size = field->size;

	prec_cursor_take(&c, field->offset);
	if (field->place == TRACE_TAIL) {
		size = prec_cursor_left(&c);
	} else if (field->place != TRACE_FIXED) {
		uint32_t location = prec_cursor_u32(&c);

		if (field->place == TRACE_DATA_LOC)
			c.pos = 0;
		prec_cursor_take(&c, location & 0xffff);
		size = location >> 16;
	}
	*ret = prec_cursor_bytes(&c, size);
	return ret->data != NULL;
}

struct value trace_field_value(const struct trace_field *field, struct prec_bytes payload)
{
	struct prec_bytes bytes;

	if (!field || !locate(field, payload, &bytes))
		return value_null();
	if (field->type == TRACE_INTEGER)
		return value_int(load_integer(field, bytes.data));
	if (field->type == TRACE_STRING)
		return value_bytes(bytes.data, strnlen((const char *)bytes.data, bytes.size));
	return value_blob(bytes.data, bytes.size);
}

bool trace_has_undeclared_data(const struct trace_format *format, struct prec_bytes payload)
{
	size_t end = 0;

	for (size_t i = 0; i < format->count; i++) {
		const struct trace_field *field = &format->fields[i];
		struct prec_bytes bytes;

		if (!locate(field, payload, &bytes))
			continue;
		end = MAX(end, (size_t)field->offset + field->size);
		end = MAX(end, (size_t)(bytes.data - payload.data) + bytes.size);
	}
	/* The padding that ends the kernel's structure can hold anything; that after it is 0. */
	for (size_t at = roundup(end, 8); at < payload.size; at++)
		if (payload.data[at])
			return true;
	return false;
}

/* printf() would take a third of the time of converting a trace of system calls. */
static void put_decimal(struct prec_buf *out, int64_t number)
{
	uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
	char digits[20];
	size_t start = sizeof(digits);

	do {
		digits[--start] = (char)('0' + rest % 10);
		rest /= 10;
	} while (rest);
	if (number < 0)
		digits[--start] = '-';
	prec_buf_put(out, digits + start, sizeof(digits) - start);
}

struct value trace_array_json(const struct trace_field *field, struct value bytes,
			      struct prec_buf *out)
{
	const uint8_t *data = bytes.data;

	out->size = 0;
	prec_buf_u8(out, '[');
	for (size_t at = 0; at + field->width <= bytes.size; at += field->width) {
		if (at)
			prec_buf_u8(out, ',');
		put_decimal(out, load_integer(field, data + at));
	}
	prec_buf_u8(out, ']');
	return (struct value){ .type = VALUE_TEXT, .size = out->size, .data = out->data };
}
