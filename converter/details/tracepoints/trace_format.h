/* A tracepoint's format text, parsed, and its fields read out of a sample's payload. */
#pragma once

#include "converter/tables/table.h"
#include "libformat/base/buf.h"

enum {
	/* The kernel gives a probe at most 128 arguments. */
	TRACE_MAX_FIELDS = 256,
};

enum trace_type {
	TRACE_INTEGER,
	TRACE_STRING,
	TRACE_ARRAY, /* Of integers wider than a byte. */
	TRACE_BYTES,
};

enum trace_place {
	TRACE_FIXED,
	TRACE_TAIL,	/* From its offset to the end of the payload. */
	TRACE_DATA_LOC, /* The field holds the real offset and size. */
	TRACE_REL_LOC,	/* The same, but that offset counts from the end of the field. */
};

struct trace_field {
	const char *name;
	enum trace_type type;
	enum trace_place place;
	uint32_t offset, size;
	uint32_t width; /* Of an integer or of an array's element: 1, 2, 4 or 8. */
	bool is_signed, big_endian;
};

/* Its own fields, then the common ones but for common_type. */
struct trace_format {
	char *text; /* A copy, cut up, which holds the names. */
	struct trace_field *fields;
	size_t count, capacity;
};

/*
 * @long_size is the kernel's, for formats that do not show it. Returns 1, 0 if the text is not a
 * usable format, or -1. Call trace_format_deinit() whatever the result.
 */
int trace_format_init(struct trace_format *format, const char *text, bool big_endian,
		      size_t long_size, struct prec_error *err);
void trace_format_deinit(struct trace_format *format);

/* The tracepoint's field of that name and type, or NULL. */
const struct trace_field *trace_format_find(const struct trace_format *format, const char *name,
					    enum trace_type type);

/*
 * A field's value, which borrows from @payload; NULL if @field is NULL or lies outside it. An
 * array comes as its bytes.
 */
struct value trace_field_value(const struct trace_field *field, struct prec_bytes payload);

/* Whether @payload has data past its last field, as the events of user_events can. */
bool trace_has_undeclared_data(const struct trace_format *format, struct prec_bytes payload);

/* An array's @bytes as JSON, which replaces what is in @out. */
struct value trace_array_json(const struct trace_field *field, struct value bytes,
			      struct prec_buf *out);
