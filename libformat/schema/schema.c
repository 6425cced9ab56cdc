#include "libformat/schema/schema.h"

#include <string.h>

#include "libformat/schema/schema.sql.inc"

const char *const schema_script = schema_sql;

#define COLUMN_NAME(name) "," #name
#define COLUMN_COUNT(name) +1 /* NOLINT(bugprone-macro-parentheses) */
#define NAMES(table, list) [TABLE_##table].name = #table, [TABLE_##table].columns = &(list)[1],
#define COUNTS(table, sum) [TABLE_##table].column_count = (sum),

const struct schema_table schema_tables[] = { SCHEMA_TABLES(NAMES, COLUMN_NAME)
						      SCHEMA_TABLES(COUNTS, COLUMN_COUNT) };

int schema_column(const struct schema_table *table, const char *name)
{
	const char *at = table->columns;

	for (size_t i = 0; i < table->column_count; i++) {
		size_t length = strcspn(at, ",");

		if (!strncasecmp(at, name, length) && !name[length])
			return (int)i;
		at += length + 1;
	}
	return -1;
}
