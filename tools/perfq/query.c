/* `perfq sql`: the user's own query, on a database that it cannot change. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/perfq/report.h"

static int read_stdin(char **ret, struct error *err)
{
	size_t capacity = 0;

	errno = 0;
	if (getdelim(ret, &capacity, '\0', stdin) >= 0)
		return 0;
	if (errno)
		return fail(err, "cannot read the query: %s", strerror(errno));
	return fail_usage(err, "the standard input holds no query");
}

static int fail_query(const struct scope *scope, struct error *err)
{
	if (sqlite3_errcode(scope->db) == SQLITE_READONLY)
		return fail(err, "perfq only reads %s; use a TEMP table, or change it with sqlite3",
			    scope->path);
	return scope_fail(scope, err);
}

/* Run the statements that set things up, and prepare the one that has rows into the page. */
static int prepare_script(struct page *page, const char *sql, struct error *err)
{
	const struct scope *scope = page->scope;

	while (*sql) {
		sqlite3_stmt *statement;

		if (sqlite3_prepare_v2(scope->db, sql, -1, &statement, &sql) != SQLITE_OK)
			return fail_query(scope, err);
		if (!statement)
			continue;
		if (page->count == 0 && sqlite3_column_count(statement) > 0) {
			page->results[page->count++].statement = statement;
			continue;
		}
		int result = 0;

		if (page->count > 0)
			result = fail_usage(err, "only the last statement may give rows");
		else if (sqlite3_step(statement) != SQLITE_DONE)
			result = fail_query(scope, err);
		sqlite3_finalize(statement);
		if (result)
			return -1;
	}
	return page->count ? 0 : fail_usage(err, "the query has no statement that gives rows");
}

static int run(struct page *page, struct scope *scope, const char *sql, struct error *err)
{
	const struct options *options = page->options;

	if (scope_open(scope, options->input, &options->filters, err) ||
	    prepare_script(page, sql, err))
		return -1;
	if (options->show_sql) {
		page_free(page);
		return page_print_sql(page, sql, err);
	}
	if (page_print(page, err))
		return -1;
	if (page->results[0].rows == 0 && options->format == FORMAT_TABLE)
		notice("no rows");
	return 0;
}

int query_run(const struct options *options, struct error *err)
{
	const char *sql = options->operands.at[0];
	struct scope scope = { 0 };
	struct page page = { .options = options, .scope = &scope };
	char *piped = NULL;
	int result = strcmp(sql, "-") == 0 ? read_stdin(&piped, err) : 0;

	if (result == 0)
		result = run(&page, &scope, piped ? piped : sql, err);
	page_free(&page);
	scope_close(&scope);
	free(piped);
	return result;
}
