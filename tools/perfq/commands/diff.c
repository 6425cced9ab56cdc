/*
 * `perfq diff`. Both sides are read in one query, so two databases are attached to one connection.
 * The changes are kept in a temporary table, from which the heading and the gate are read too.
 */
#include "tools/perfq/commands/report.h"
#include "tools/perfq/query/database.h"
#include "tools/perfq/query/filters.h"
#include "tools/perfq/query/template.h"
#include "tools/perfq/tree/sums.h"

#include "tools/perfq/reports/diff_gate.sql.inc"
#include "tools/perfq/reports/diff_whole.sql.inc"
#include "tools/perfq/reports/parts/changes.sql.inc"
#include "tools/perfq/reports/parts/diff_side.sql.inc"

struct diff {
	const struct perfq_options *options;
	struct scope before, after;
	char *attach;  /* For --show-sql; NULL if both sides are in one database. */
	char *changes; /* The query that compares them. */
	char *heading;
};

static int attach(struct diff *diff, struct prec_error *err)
{
	if (diff->before.borrows_db)
		return 0;
	sqlite3_str *sql = sqlite3_str_new(NULL);

	sqlite3_str_appendall(sql, "ATTACH ");
	sql_append_text(sql, diff->before.path, -1);
	sqlite3_str_appendall(sql, " AS before_db;\nATTACH ");
	sql_append_text(sql, diff->after.path, -1);
	sqlite3_str_appendall(sql, " AS after_db;\n");
	diff->attach = sqlite3_str_finish(sql);
	diff->before.prefix = "before_db.";
	diff->after.prefix = "after_db.";
	if (!diff->attach)
		return prec_fail_memory(err);
	/* A connection that was opened read-only cannot take in a copy. */
	if (database_is_copy(diff->before.db) && !database_is_copy(diff->after.db) &&
	    database_use_copy(&diff->after.db, diff->after.path, err))
		return -1;
	sqlite3_db_config(diff->after.db, SQLITE_DBCONFIG_MAINDBNAME, "after_db");
	return scope_share(&diff->before, &diff->after, "before_db", err);
}

static char *expand_changes(const struct diff *diff)
{
	char *before = template_expand(&diff->before, diff_side_sql, NULL);
	char *after = template_expand(&diff->after, diff_side_sql, NULL);
	const struct template_variable variables[] = {
		{ .name = "before", .sql = before },
		{ .name = "after", .sql = after },
		{ 0 },
	};
	char *changes =
		before && after ? template_expand(&diff->after, changes_sql, variables) : NULL;

	sqlite3_free(before);
	sqlite3_free(after);
	return changes;
}

static int store_changes(const struct diff *diff, struct prec_error *err)
{
	char *sql = sqlite3_mprintf("CREATE TEMP TABLE stored_changes AS %s", diff->changes);
	int result = scope_execute(&diff->after, sql, err);

	sqlite3_free(sql);
	return result;
}

static int prepare(const struct diff *diff, const char *template, sqlite3_stmt **ret,
		   struct prec_error *err)
{
	const struct perfq_options *options = diff->options;
	char limit[NUMBER_BYTES];
	const struct template_variable variables[] = {
		{ .name = "changes",
		  .sql = options->show_sql ? diff->changes : "SELECT * FROM stored_changes" },
		{ .name = "limit", .sql = limit_sql(limit, options) },
		{ .name = "by", .sql = options->by == BY_TOTAL ? "total" : "self" },
		{ 0 },
	};

	return scope_prepare(&diff->after, template, variables, ret, err);
}

enum {
	WHOLE_BEFORE,
	WHOLE_AFTER,
	WHOLE_PERCENT,
	WHOLE_NOISE
};

static int describe_whole(struct diff *diff, sqlite3_stmt *whole, struct prec_error *err)
{
	bool is_time = diff->after.event_is_time;
	char before[NUMBER_BYTES], after[NUMBER_BYTES], change[NUMBER_BYTES];
	double before_period = sqlite3_column_double(whole, WHOLE_BEFORE);
	double after_period = sqlite3_column_double(whole, WHOLE_AFTER);

	/* A gate must not pass because a filter, or a broken run, left nothing to compare. */
	if (before_period == 0 || (after_period == 0 && diff->options->fail_above >= 0))
		return prec_fail(err, PREC_ERROR_ARGUMENT, "%s has no samples of %s to compare",
				 before_period == 0 ? diff->before.name : diff->after.name,
				 diff->after.event);
	diff->heading = sqlite3_mprintf(
		"%s: %s in %s, %s in %s: %s%s", diff->after.event,
		number_format(before, STYLE_PERIOD, before_period, is_time), diff->before.name,
		number_format(after, STYLE_PERIOD, after_period, is_time), diff->after.name,
		number_format(change, STYLE_PERCENT_CHANGE,
			      sqlite3_column_double(whole, WHOLE_PERCENT), false),
		sqlite3_column_int(whole, WHOLE_NOISE) ? ", within noise" : "");
	return diff->heading ? 0 : prec_fail_memory(err);
}

static int make_heading(struct diff *diff, struct prec_error *err)
{
	sqlite3_stmt *whole;
	int result = prepare(diff, diff_whole_sql, &whole, err);

	if (result == 0)
		result = scope_step(&diff->after, whole, err) < 0
				 ? -1
				 : describe_whole(diff, whole, err);
	sqlite3_finalize(whole);
	return result;
}

static int check_gate(const struct diff *diff, struct prec_error *err)
{
	double allowed = diff->options->fail_above;
	sqlite3_stmt *worst;

	if (prepare(diff, diff_gate_sql, &worst, err))
		return -1;
	int found = scope_step(&diff->after, worst, err);

	if (found > 0 && sqlite3_column_double(worst, 1) > allowed)
		found = prec_fail(
			err, PREC_ERROR_ARGUMENT,
			"%s grew by %.1f%% of all %s before, which is above --fail-above %g",
			sqlite3_column_text(worst, 0), sqlite3_column_double(worst, 1),
			diff->after.event, allowed);
	sqlite3_finalize(worst);
	return found < 0 ? -1 : 0;
}

static int run(struct diff *diff, struct report_page *page, struct prec_error *err)
{
	const struct perfq_options *options = diff->options;

	if (scope_open_pair(&diff->before, &diff->after, options, err) ||
	    notice_incomplete(&diff->before, err) || notice_incomplete(&diff->after, err) ||
	    attach(diff, err))
		return -1;
	if (!options->show_sql && (mark_under(&diff->before, "is_under_before", err) ||
				   mark_under(&diff->after, "is_under_after", err) ||
				   sum_functions(&diff->before, "sums_before", err) ||
				   sum_functions(&diff->after, "sums_after", err)))
		return -1;
	diff->changes = expand_changes(diff);
	if (!diff->changes)
		return prec_fail_memory(err);
	if (!options->show_sql && (store_changes(diff, err) || make_heading(diff, err)))
		return -1;
	page->sections[page->count++] = options->command->sections[0];
	if (prepare(diff, page->sections[0]->sql, &page->results[0].statement, err))
		return -1;
	page->preamble = diff->attach;
	page->heading = diff->heading;
	page->footnote =
		"Changes are in % of the whole before. One after a ~ is within sampling noise.";
	if (page_note_stacks(page, &diff->before, false, err) ||
	    page_note_stacks(page, &diff->after, false, err) || page_print(page, err))
		return -1;
	return options->show_sql || options->fail_above < 0 ? 0 : check_gate(diff, err);
}

int diff_run(const struct perfq_options *options, struct prec_error *err)
{
	struct diff diff = { .options = options };
	struct report_page page = { .options = options, .scope = &diff.after };
	int result = run(&diff, &page, err);

	page_free(&page);
	sqlite3_free(diff.attach);
	sqlite3_free(diff.changes);
	sqlite3_free(diff.heading);
	scope_close(&diff.before);
	scope_close(&diff.after);
	return result;
}
