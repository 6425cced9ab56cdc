#include "libformat/schema/schema.h"

const char schema_sql[] = {
#include "libformat/schema/schema.sql.inc"
};

#define COLUMN_NAME(name) "," #name
#define COLUMN_COUNT(name) +1 /* NOLINT(bugprone-macro-parentheses) */
#define NAMES(table, list) [TABLE_##table].name = #table, [TABLE_##table].columns = &(list)[1],
#define COUNTS(table, sum) [TABLE_##table].column_count = (sum),

const struct schema_table schema_tables[] = { SCHEMA_TABLES(NAMES, COLUMN_NAME)
						      SCHEMA_TABLES(COUNTS, COLUMN_COUNT) };
