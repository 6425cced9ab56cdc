/*
 * libtraceevent parses a format's field lines, and sees nothing else. The "print fmt" line is C
 * that only a library of the kernel's own age is sure to understand. And the library trusts its
 * input: version 1.7 crashes on a bracket that its line does not close, so each line's shape is
 * checked first.
 *
 * Offsets and sizes are the recording's claims, and are checked against each payload.
 */
#include "converter/details/tracepoints/trace_format.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <traceevent/event-parse.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum {
	MAX_NESTING = 8,
};

/* What a field line may hold: its brackets, and the characters inside and outside them. */
static const char OPENERS[] = "[(\"", CLOSERS[] = "])\"";
static const char INSIDE[] = WORD " *+-/%<>,.&|~!?:=", OUTSIDE[] = WORD " \t*.:;-";

static bool is_integer_width(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* The library sizes a dynamic array's elements only for types such as u32. */
static size_t element_size(const struct tep_format_field *field, size_t long_size)
{
	if (field->arraylen && field->size)
		return (unsigned)field->size / field->arraylen;
	if (field->flags & TEP_FIELD_IS_POINTER)
		return long_size;
	if (strstr(field->type, "long long") || strstr(field->type, "u64") ||
	    strstr(field->type, "s64"))
		return 8;
	if (strstr(field->type, "long"))
		return long_size;
	if (strstr(field->type, " int[") || prec_starts_with(field->type, "int[") ||
	    strstr(field->type, "u32") || strstr(field->type, "s32"))
		return 4;
	if (strstr(field->type, "short") || strstr(field->type, "u16") ||
	    strstr(field->type, "s16"))
		return 2;
	return 1;
}

/* The library takes arrays of u8 for strings too, though they hold such things as addresses. */
static bool is_text(const struct tep_format_field *field)
{
	return strstr(field->type, "char") && !strstr(field->type, "unsigned char") &&
	       !(field->flags & TEP_FIELD_IS_POINTER);
}

static struct trace_field describe(const struct tep_format_field *from, size_t long_size)
{
	struct trace_field field = { .type = TRACE_BYTES,
				     .place = from->size ? TRACE_FIXED : TRACE_TAIL,
				     .offset = from->offset,
				     .size = from->size,
				     .is_signed = from->flags & TEP_FIELD_IS_SIGNED };

	if ((from->flags & TEP_FIELD_IS_DYNAMIC) && field.size == 4)
		field.place = from->flags & TEP_FIELD_IS_RELATIVE ? TRACE_REL_LOC : TRACE_DATA_LOC;
	if (field.place == TRACE_FIXED && !(from->flags & TEP_FIELD_IS_ARRAY)) {
		if (is_integer_width(field.size))
			field.type = TRACE_INTEGER;
		field.width = field.size;
		return field;
	}

	field.width = element_size(from, long_size);
	if (field.width == 1 && is_text(from))
		field.type = TRACE_STRING;
	else if (field.width > 1 && is_integer_width(field.width))
		field.type = TRACE_ARRAY;
	return field;
}

static int add_fields(struct trace_format *format, const struct tep_format_field *from,
		      size_t long_size, struct prec_error *err)
{
	for (; from; from = from->next) {
		if (!strcmp(from->name, "common_type"))
			continue;
		struct trace_field *field = &format->fields[format->count++];

		*field = describe(from, long_size);
		field->name = strdup(from->name);
		if (!field->name)
			return prec_fail_memory(err);
	}
	return 0;
}

static size_t count_fields(const struct tep_format_field *field)
{
	size_t count = 0;

	for (; field; field = field->next)
		count++;
	return count;
}

static int copy_format(struct trace_format *format, const struct tep_format *from, size_t long_size,
		       struct prec_error *err)
{
	size_t count = count_fields(from->fields) + count_fields(from->common_fields);

	if (!count || count > TRACE_MAX_FIELDS)
		return 0;
	format->fields = calloc(count, sizeof(*format->fields));
	if (!format->fields)
		return prec_fail_memory(err);
	if (add_fields(format, from->fields, long_size, err) ||
	    add_fields(format, from->common_fields, long_size, err))
		return -1;
	return 1;
}

/* Whether @line has only a declaration's characters, and closes whatever it opens. */
static bool is_sound_line(const char *line, size_t length)
{
	char closers[MAX_NESTING + 1] = { 0 };
	size_t depth = 0;

	for (size_t i = 0; i < length; i++) {
		const char *opener = strchr(OPENERS, line[i]);

		if (line[i] == closers[depth])
			depth--;
		else if (opener && depth < MAX_NESTING && closers[depth] != '"')
			closers[++depth] = CLOSERS[opener - OPENERS];
		else if (!strchr(depth ? INSIDE : OUTSIDE, line[i]))
			return false;
	}
	return !depth;
}

/* Append a format that has just the field lines of @text. False if one of them is not sound. */
static bool keep_field_lines(const char *text, struct prec_buf *out)
{
	static const char heading[] = "\nformat:\n", print_line[] = "print fmt:";
	const char *line = strstr(text, heading);

	if (!line)
		return false;
	prec_buf_printf(out, "name: event\nID: 1%s", heading);
	for (line += strlen(heading); *line && !prec_starts_with(line, print_line);) {
		size_t length = strcspn(line, "\n");

		if (!is_sound_line(line, length))
			return false;
		prec_buf_put(out, line, length);
		prec_buf_u8(out, '\n');
		line += length + (line[length] == '\n');
	}
	prec_buf_printf(out, "%s \"\"\n", print_line);
	return true;
}

int trace_format_init(struct trace_format *format, const char *text, bool big_endian,
		      size_t long_size, struct prec_error *err)
{
	struct prec_buf fields = { 0 };
	struct tep_event *event = NULL;
	int result = 0;

	*format = (struct trace_format){ .big_endian = big_endian };
	if (!keep_field_lines(text, &fields)) {
		prec_buf_free(&fields);
		return 0;
	}

	tep_set_loglevel(TEP_LOG_NONE);
	struct tep_handle *tep = fields.failed ? NULL : tep_alloc();

	/* Only errno tells the library's running out of memory from a text that it dislikes. */
	errno = 0;
	if (tep)
		tep_parse_format(tep, &event, (const char *)fields.data, fields.size, "recording");
	if (!tep || errno == ENOMEM)
		result = prec_fail_memory(err);
	else if (event && !(event->flags & TEP_EVENT_FL_FAILED))
		result = copy_format(format, &event->format, long_size, err);
	tep_free(tep);
	prec_buf_free(&fields);
	return result;
}

void trace_format_deinit(struct trace_format *format)
{
	for (size_t i = 0; i < format->count; i++)
		free(format->fields[i].name);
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

static int64_t load_integer(const struct trace_format *format, const struct trace_field *field,
			    const uint8_t *at)
{
	uint64_t value = prec_load(at, field->width, format->big_endian);

	if (!field->is_signed)
		return (int64_t)value;
	switch (field->width) {
	case 1:
		return (int8_t)value; /* NOLINT(bugprone-signed-char-misuse) */
	case 2:
		return (int16_t)value;
	case 4:
		return (int32_t)value;
	default:
		return (int64_t)value;
	}
}

/* Where the field's bytes are. False if they are not all in @payload. */
static bool locate(const struct trace_format *format, const struct trace_field *field,
		   struct prec_bytes payload, struct prec_bytes *ret)
{
	struct prec_cursor c = prec_cursor_over(payload.data, payload.size, format->big_endian);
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

struct value trace_field_value(const struct trace_format *format, const struct trace_field *field,
			       struct prec_bytes payload)
{
	struct prec_bytes bytes;

	if (!field || !locate(format, field, payload, &bytes))
		return value_null();
	if (field->type == TRACE_INTEGER)
		return value_int(load_integer(format, field, bytes.data));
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

		if (!locate(format, field, payload, &bytes))
			continue;
		end = MAX(end, (size_t)field->offset + field->size);
		end = MAX(end, (size_t)(bytes.data - payload.data) + bytes.size);
	}
	/* The padding at the end of the kernel's structure can hold anything; that after it is 0.
	 */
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

void trace_array_json(const struct trace_format *format, const struct trace_field *field,
		      struct value bytes, struct prec_buf *out)
{
	const uint8_t *data = bytes.data;

	prec_buf_u8(out, '[');
	for (size_t at = 0; at + field->width <= bytes.size; at += field->width) {
		if (at)
			prec_buf_u8(out, ',');
		put_decimal(out, load_integer(format, field, data + at));
	}
	prec_buf_u8(out, ']');
}
