/*
 * Tells which recordings are files of one run. They are found once and written into queries as
 * lists of ids, since the test is made for every sample.
 */
#include "tools/perfq/runs.h"

#include <string.h>

static const char runs_sql[] = {
#include "tools/perfq/reports/runs.sql.inc"
};

int runs_find(struct scope *scope, struct error *err)
{
	sqlite3_stmt *statement;

	if (scope_prepare(scope, runs_sql, &statement, err))
		return -1;
	int found = scope_step(scope, statement, err);

	if (found > 0 && sqlite3_column_type(statement, 0) == SQLITE_TEXT) {
		scope->runs = strdup((const char *)sqlite3_column_text(statement, 0));
		if (!scope->runs)
			found = fail_memory(err);
	}
	sqlite3_finalize(statement);
	return found < 0 ? -1 : 0;
}

void runs_append_first(sqlite3_str *out, const struct scope *scope, const char *row,
		       const char *column)
{
	if (!scope->runs) {
		sqlite3_str_appendf(out, "%s.%s", row, column);
		return;
	}
	sqlite3_str_appendall(out, "CASE");
	for (const char *line = scope->runs; *line;) {
		int length = (int)strcspn(line, "\n");

		sqlite3_str_appendf(out, " WHEN %s.%s %.*s", row, column, length, line);
		line += length + (line[length] == '\n');
	}
	sqlite3_str_appendf(out, " ELSE %s.%s END", row, column);
}
