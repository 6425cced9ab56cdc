/*
 * Adding rows to the database, without SQL.
 *
 * Rows are copied into batches that another thread writes, so a failed write is reported by a
 * later call. Every call here is made from the converting thread.
 */
#pragma once

#include "libformat/schema/schema.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct database;
struct prec_error;
struct table_sink;

enum value_type {
	VALUE_NULL,
	VALUE_INTEGER,
	VALUE_REAL,
	VALUE_BYTES, /* Text in any bytes; stored as valid UTF-8, the others as \xNN. */
	VALUE_TEXT,  /* Text that is already in that form. */
	VALUE_BLOB,
};

/* A zeroed value is NULL. Bytes are borrowed for the length of the call that takes them. */
struct value {
	enum value_type type;
	uint32_t size;
	union {
		int64_t integer;
		double real;
		const void *data;
	};
};

static inline bool value_has_bytes(const struct value *value)
{
	return value->type >= VALUE_BYTES;
}

static inline struct value value_null(void)
{
	return (struct value){ .type = VALUE_NULL };
}

/* An address or another unsigned number keeps its 64-bit pattern. */
static inline struct value value_int(int64_t integer)
{
	return (struct value){ .type = VALUE_INTEGER, .integer = integer };
}

static inline struct value value_int_if(bool known, int64_t integer)
{
	return (struct value){ .type = known ? VALUE_INTEGER : VALUE_NULL, .integer = integer };
}

/* A key of the database. Keys start at 1, and 0 stands for none. */
static inline struct value value_id(int64_t id)
{
	return value_int_if(id != 0, id);
}

static inline struct value value_real(double real)
{
	return (struct value){ .type = VALUE_REAL, .real = real };
}

static inline struct value value_bytes(const void *text, size_t size)
{
	return (struct value){ .type = VALUE_BYTES, .size = (uint32_t)size, .data = text };
}

/* A C string in any bytes, or NULL. */
static inline struct value value_string(const char *text)
{
	return text ? value_bytes(text, strlen(text)) : value_null();
}

static inline struct value value_blob(const void *data, size_t size)
{
	return (struct value){ .type = VALUE_BLOB, .size = (uint32_t)size, .data = data };
}

/*
 * Each table NAME of schema.sql has a struct db_NAME for its rows, with a value for each column.
 * Fill it with designated initializers: a column that is not named is then NULL.
 */
#define ROW_MEMBER(column) struct value column;
#define ROW_STRUCT(table, columns) \
	struct db_##table {        \
		columns            \
	};
SCHEMA_TABLES(ROW_STRUCT, ROW_MEMBER)

/*
 * Add *@row to the table whose struct it is. That is several times faster if each value has its
 * column's declared type, and the table has a rowid and at most one index, on an integer, in both
 * of which the row comes last.
 */
#define ROW_ADD(db, row, err) \
	row_add(db, _Generic(*(row)SCHEMA_TABLES(ROW_TABLE, SCHEMA_NOTHING)), row, err)
#define ROW_TABLE(table, columns) , struct db_##table : TABLE_##table

int row_add(struct database *db, enum schema_table_id id, const void *row, struct prec_error *err);

/*
 * The sink for a table that schema.sql does not have, such as a tracepoint's. It belongs to @db,
 * and asking again gives the same one. NULL on failure.
 */
struct table_sink *table_open(struct database *db, const char *name, struct prec_error *err);

/* Add a row: values for the table's first @count columns, in order. The others are NULL. */
int table_add(struct table_sink *table, const struct value *row, size_t count,
	      struct prec_error *err);
