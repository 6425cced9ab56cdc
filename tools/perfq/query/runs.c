/*
 * Tells which recordings are files of one run. They are found once and written into queries as a
 * search among ranges of ids, since it is made for every sample.
 */
#include "tools/perfq/query/runs.h"

/* Branches of one CASE. SQLite limits how deeply they can nest. */
#define FAN_OUT 16

/* The recordings from @id up to the next range belong to the run of @first_id; 0: each its own. */
struct run_range {
	int64_t id, first_id;
};

#include "tools/perfq/reports/runs.sql.inc"

static int add_recording(struct scope *scope, struct run_range range, struct prec_error *err)
{
	size_t count = scope->run_count;

	if (count && scope->runs[count - 1].first_id == range.first_id)
		return 0;
	if (!prec_grow(scope->runs, scope->run_capacity, count + 1))
		return prec_fail_memory(err);
	scope->runs[scope->run_count++] = range;
	return 0;
}

/* Then its start is a constant, and a range of times can be found in the index. */
static int see_if_one(struct scope *scope, struct prec_error *err)
{
	sqlite3_stmt *row;
	int found = scope_first_row(
		scope,
		"SELECT least, (SELECT start_ns FROM recordings WHERE id = least) FROM (SELECT min({recording_run}) AS least, max({recording_run}) AS most"
		" FROM recordings r WHERE {recordings}) WHERE least = most",
		NULL, &row, err);

	if (found > 0) {
		scope->runs->first_id = sqlite3_column_int64(row, 0);
		scope->run_count = 1;
		scope->start_ns = sqlite3_column_int64(row, 1);
	}
	sqlite3_finalize(row);
	return found < 0 ? -1 : 0;
}

bool runs_are_one(const struct scope *scope)
{
	return scope->run_count == 1 && scope->runs->first_id;
}

int runs_find(struct scope *scope, struct prec_error *err)
{
	sqlite3_stmt *statement;
	int more = scope_first_row(scope, runs_sql, NULL, &statement, err);

	for (; more > 0; more = scope_step(scope, statement, err)) {
		struct run_range range = { sqlite3_column_int64(statement, 0),
					   sqlite3_column_int64(statement, 1) };

		if ((more = add_recording(scope, range, err)))
			break;
	}
	sqlite3_finalize(statement);
	return more ? -1 : see_if_one(scope, err);
}

int runs_count(const struct scope *scope, int64_t *ret, struct prec_error *err)
{
	sqlite3_stmt *row;
	int found = scope_first_row(
		scope,
		scope->is_per_call
			? "SELECT count(*) FROM spans p WHERE {outermost_spans}"
			: "SELECT count(DISTINCT {recording_run}) FROM {db}recordings r WHERE {compared}",
		NULL, &row, err);

	*ret = found > 0 ? sqlite3_column_int64(row, 0) : 0;
	sqlite3_finalize(row);
	return found < 0 ? -1 : 0;
}

static void append_search(sqlite3_str *out, const struct run_range *ranges, size_t count,
			  const char *row, const char *column)
{
	if (count <= 1) {
		if (count && ranges->first_id)
			sqlite3_str_appendf(out, "%lld", (long long)ranges->first_id);
		else
			sqlite3_str_appendf(out, "%s.%s", row, column);
		return;
	}
	size_t part = (count + FAN_OUT - 1) / FAN_OUT;

	sqlite3_str_appendall(out, "CASE");
	for (; count > part; ranges += part, count -= part) {
		sqlite3_str_appendf(out, " WHEN %s.%s < %lld THEN ", row, column,
				    (long long)ranges[part].id);
		append_search(out, ranges, part, row, column);
	}
	sqlite3_str_appendall(out, " ELSE ");
	append_search(out, ranges, count, row, column);
	sqlite3_str_appendall(out, " END");
}

void runs_append_first(sqlite3_str *out, const struct scope *scope, const char *row,
		       const char *column)
{
	/* After GROUP BY, a bare number would be that of a column. */
	if (runs_are_one(scope))
		sqlite3_str_appendf(out, "CAST(%lld AS INTEGER)", (long long)scope->runs->first_id);
	else
		append_search(out, scope->runs, scope->run_count, row, column);
}
