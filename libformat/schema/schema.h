/*
 * The database's schema as C sees it. schema.sql is its one definition: the build turns it into
 * SCHEMA_APPLICATION_ID, SCHEMA_VERSION and SCHEMA_TABLES(TABLE, COLUMN), which expands to
 * TABLE(name, COLUMN(a) COLUMN(b) ...) for each table.
 */
#pragma once

#include "libformat/schema/tables.inc"

#include <stddef.h>

#define SCHEMA_ENUMERATOR(name, columns) TABLE_##name,
#define SCHEMA_NOTHING(name)

enum schema_table_id {
	SCHEMA_TABLES(SCHEMA_ENUMERATOR, SCHEMA_NOTHING) SCHEMA_TABLE_COUNT
};

struct schema_table {
	const char *name;
	const char *columns; /* Their names, with commas between them. */
	size_t column_count;
};

extern const struct schema_table schema_tables[SCHEMA_TABLE_COUNT];

/* The number of the column @name in @table; -1 if it has none. */
int schema_column(const struct schema_table *table, const char *name);

/* The text of schema.sql. */
extern const char *const schema_script;
