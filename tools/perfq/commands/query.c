/* `perfq sql`: the user's own query, on a database that it cannot change. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "libformat/base/io.h"
#include "libformat/cli/protect.h"
#include "tools/perfq/commands/report.h"
#include "tools/perfq/query/instructions.h"
#include "tools/perfq/query/sql_functions.h"

static int read_stdin(struct prec_buf *query, struct prec_error *err)
{
	if (protect_input("-", err))
		return -1;
	if (prec_read_all(STDIN_FILENO, SIZE_MAX, query))
		return prec_fail_os(err, errno, "cannot read the query");
	return query->size ? 0 : refuse(err, "the standard input holds no query");
}

static int fail_query(const struct scope *scope, struct prec_error *err)
{
	if (sqlite3_errcode(scope->db) == SQLITE_READONLY ||
	    sqlite3_errcode(scope->db) == SQLITE_AUTH)
		return prec_fail(err, PREC_ERROR_ARGUMENT,
				 "perfq only reads %s; use a TEMP table, or change it with sqlite3",
				 scope->path);
	return scope_fail(scope, err);
}

/* Run the statements that set things up, and prepare the one that has rows into the page. */
static int prepare_script(struct report_page *page, const char *sql, struct prec_error *err)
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
			result = refuse(err, "only the last statement may give rows");
		else if (sqlite3_step(statement) != SQLITE_DONE)
			result = fail_query(scope, err);
		sqlite3_finalize(statement);
		if (result)
			return -1;
	}
	return page->count ? 0 : refuse(err, "the query has no statement that gives rows");
}

/* Listing all takes time, and there is also an event of that name, which is written in quotes. */
static bool names_instructions(const char *sql)
{
	for (const char *at = sql; (at = strcasestr(at, "instructions")); at++)
		if (at == sql || at[-1] != '\'')
			return true;
	return false;
}

static int run(struct report_page *page, struct scope *scope, const char *sql,
	       struct prec_error *err)
{
	const struct perfq_options *options = page->options;

	if (scope_open(scope, options, err) || sql_functions_register(scope, err) ||
	    (names_instructions(sql) && instructions_complete(scope, "true", NULL, err)) ||
	    prepare_script(page, sql, err))
		return -1;
	if (options->show_sql) {
		page_free(page);
		page->preamble = sqlite3_mprintf("%s", sql);
		return page->preamble ? page_print(page, err) : prec_fail_memory(err);
	}
	if (page_print(page, err))
		return -1;
	if (page->results[0].rows == 0 && options->format == FORMAT_TABLE)
		say("no rows");
	return 0;
}

int query_run(const struct perfq_options *options, struct prec_error *err)
{
	const char *sql = options->operands.at[0];
	struct scope scope = { 0 };
	struct report_page page = { .options = options, .scope = &scope };
	struct prec_buf piped = { 0 };
	int result = strcmp(sql, "-") == 0 ? read_stdin(&piped, err) : 0;

	if (result == 0)
		result = run(&page, &scope, piped.size ? (char *)piped.data : sql, err);
	page_free(&page);
	scope_close(&scope);
	prec_buf_free(&piped);
	return result;
}
