/*
 * `perfq diff`. Both sides are read in one query, so two databases are attached to one connection.
 * The changes are kept in a temporary table, from which the gate's culprit is read too.
 */
#include <string.h>

#include "tools/perfq/commands/gate.h"
#include "tools/perfq/commands/report.h"
#include "tools/perfq/query/database.h"
#include "tools/perfq/query/filters.h"
#include "tools/perfq/query/fold.h"
#include "tools/perfq/query/notices.h"
#include "tools/perfq/query/runs.h"
#include "tools/perfq/query/template.h"
#include "tools/perfq/query/weighing.h"
#include "tools/perfq/tree/sums.h"

#include "tools/perfq/reports/parts/changes.sql.inc"
#include "tools/perfq/reports/parts/diff_side.sql.inc"

static const char cpu_event_sql[] =
	"SELECT label FROM {db}event_labels JOIN {db}events e ON e.id = event_id"
	" JOIN {db}recordings r ON r.id = e.recording_id WHERE {recordings} AND e.samples"
	" AND e.base_name IN ('cycles', 'cpu-cycles', 'cpu-clock', 'task-clock') ORDER BY e.id";

struct diff {
	const struct perfq_options *options;
	struct scope before, after;
	struct side_runs before_runs, after_runs;
	char *changes; /* The query that compares them. */
	char *heading;
	char footnote[100];
};

/* *@script gets the SQL that does the same, unless both sides are in one database. */
static int attach(struct diff *diff, char **script, struct prec_error *err)
{
	if (diff->before.borrows_db)
		return 0;
	sqlite3_str *sql = sqlite3_str_new(NULL);

	sqlite3_str_appendall(sql, "ATTACH ");
	sql_append_text(sql, diff->before.path, -1);
	sqlite3_str_appendall(sql, " AS before_db;\nATTACH ");
	sql_append_text(sql, diff->after.path, -1);
	sqlite3_str_appendall(sql, " AS after_db;\n");
	*script = sqlite3_str_finish(sql);
	diff->before.prefix = "before_db.";
	diff->after.prefix = "after_db.";
	if (!*script)
		return prec_fail_memory(err);
	/* A connection that was opened read-only cannot take in a copy. */
	if (diff->before.db != diff->after.db && database_is_nameless(diff->before.db) &&
	    !database_is_copy(diff->after.db) &&
	    database_use_copy(&diff->after.db, diff->after.path, err))
		return -1;
	sqlite3_db_config(diff->after.db, SQLITE_DBCONFIG_MAINDBNAME, "after_db");
	return scope_share(&diff->before, &diff->after, "before_db", err);
}

/* NULL after a failure. With one run, periods stay whole numbers. */
static char *expand_side(const struct scope *side, struct prec_error *err)
{
	char divisor[NUMBER_BYTES];
	int64_t runs;

	if (runs_count(side, &runs, err))
		return NULL;
	sqlite3_snprintf(NUMBER_BYTES, divisor, runs > 1 ? "%lld.0" : "1", (long long)runs);
	char *sql =
		template_expand(side, diff_side_sql,
				(struct template_variable[]){ { "runs", .sql = divisor }, { 0 } });

	if (!sql)
		(void)prec_fail_memory(err);
	return sql;
}

static int expand_changes(struct diff *diff, struct prec_error *err)
{
	char *before = expand_side(&diff->before, err);
	char *after = before ? expand_side(&diff->after, err) : NULL;
	const struct template_variable variables[] = {
		{ .name = "before", .sql = before },
		{ .name = "after", .sql = after },
		{ .name = "basis", .sql = diff->after.is_per_call ? "after" : "before" },
		{ 0 },
	};
	int result = after ? 0 : -1;

	if (after && !(diff->changes = template_expand(&diff->after, changes_sql, variables)))
		result = prec_fail_memory(err);
	sqlite3_free(before);
	sqlite3_free(after);
	return result;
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

static int load_runs(struct diff *diff, struct prec_error *err)
{
	bool is_gate = diff->options->fail_above >= 0;

	diff->before_runs = (struct side_runs){ .scope = &diff->before };
	diff->after_runs = (struct side_runs){ .scope = &diff->after };
	if (side_runs_load(&diff->before_runs, is_gate, err) ||
	    side_runs_load(&diff->after_runs, is_gate, err))
		return -1;
	if (diff->after.is_per_call && (!diff->before_runs.calls || !diff->after_runs.calls))
		return prec_fail(
			err, PREC_ERROR_ARGUMENT,
			"%s of the calls took longer than that; '%s spans' shows how long they took",
			diff->after_runs.calls ? "all" : "none", diff->after.perfq.text);
	bool has_before = diff->before_runs.weight.mean > 0 || diff->after.is_per_call;

	/* A gate must not pass because a filter, or a broken run, left nothing to compare. */
	if (!has_before || (diff->after_runs.weight.mean == 0 && is_gate))
		return prec_fail(err, PREC_ERROR_ARGUMENT, "%s has no %s %s to compare",
				 has_before ? diff->after.name : diff->before.name,
				 diff->after.filters.weighing ? "time" : "samples of",
				 weighing_label(&diff->after));
	return 0;
}

static int make_heading(struct diff *diff, struct prec_error *err)
{
	if (load_runs(diff, err))
		return -1;
	diff->heading = gate_heading(&diff->before_runs, &diff->after_runs);
	return diff->heading ? 0 : prec_fail_memory(err);
}

static int check_event(const struct diff *diff, struct prec_error *err)
{
	sqlite3_stmt *worst;
	int found = prepare(diff,
			    "SELECT function FROM ({changes}) WHERE {by}_change > 0"
			    " ORDER BY {by}_change DESC, self_change DESC LIMIT 1",
			    &worst, err)
			    ? -1
			    : scope_step(&diff->after, worst, err);

	if (found >= 0)
		found = gate_check(&diff->before_runs, &diff->after_runs, diff->options->fail_above,
				   found ? (const char *)sqlite3_column_text(worst, 0) : NULL, err);
	sqlite3_finalize(worst);
	return found;
}

/* The first event can be a tracepoint, which says nothing of the time that a run took. */
static int check_cpu_event(struct diff *diff, struct prec_error *err)
{
	sqlite3_stmt *row;
	int found = scope_first_row(&diff->before, cpu_event_sql, NULL, &row, err);
	const char *name = found > 0 ? (const char *)sqlite3_column_text(row, 0) : NULL;

	diff->before.sums = diff->after.sums = NULL; /* They are of the event that was shown. */
	if (name && strcmp(name, diff->before.event) != 0 &&
	    (scope_choose_event(&diff->before, name, err) ||
	     scope_choose_event(&diff->after, name, err) || load_runs(diff, err) ||
	     gate_check(&diff->before_runs, &diff->after_runs, diff->options->fail_above, NULL,
			err)))
		found = -1;
	sqlite3_finalize(row);
	return found < 0 ? -1 : 0;
}

static int check_gate(struct diff *diff, struct prec_error *err)
{
	const struct perfq_options *options = diff->options;

	if (check_event(diff, err) ||
	    (!options->filters.weighing && !options->filters.event && check_cpu_event(diff, err)))
		return -1;
	return gate_check_length(&diff->before_runs, &diff->after_runs, options->fail_above, err);
}

static int give_notices(const struct scope *side, struct prec_error *err)
{
	return notice_incomplete(side, err) ? -1 : notice_waits(side, err);
}

static int run(struct diff *diff, struct report_page *page, struct prec_error *err)
{
	const struct perfq_options *options = diff->options;

	if (scope_open_pair(&diff->before, &diff->after, options, err) ||
	    (!diff->after.is_per_call && give_notices(&diff->before, err)) ||
	    give_notices(&diff->after, err) || attach(diff, &page->preamble, err))
		return -1;
	if (diff->after.is_per_call && options->fail_above >= 0)
		return refuse(err,
			      "--fail-above needs two databases or labels beside --slower-than");
	if (!options->show_sql && (mark_under(&diff->before, "is_under_before", err) ||
				   mark_under(&diff->after, "is_under_after", err)))
		return -1;
	if (fold_stacks(&diff->before, &page->preamble, err) ||
	    fold_stacks(&diff->after, &page->preamble, err))
		return -1;
	if (!options->show_sql && (sum_functions(&diff->before, "sums_before", err) ||
				   sum_functions(&diff->after, "sums_after", err)))
		return -1;
	if (expand_changes(diff, err))
		return -1;
	if (!options->show_sql && (store_changes(diff, err) || make_heading(diff, err)))
		return -1;
	page->sections[page->count++] = options->command->sections[0];
	if (prepare(diff, page->sections[0]->sql, &page->results[0].statement, err))
		return -1;
	page->heading = diff->heading;
	page->footnote = sqlite3_snprintf(
		sizeof(diff->footnote), diff->footnote, "Changes are in %% of %s.%s",
		diff->after.is_per_call ? "a slower call" : "the whole before",
		options->filters.weighing == WEIGHS_WAITS
			? ""
			: " One after a ~ is within sampling noise.");
	if (page_note_stacks(page, &diff->before, err) ||
	    page_note_stacks(page, &diff->after, err) || page_print(page, err))
		return -1;
	return options->show_sql || options->fail_above < 0 ? 0 : check_gate(diff, err);
}

int diff_run(const struct perfq_options *options, struct prec_error *err)
{
	struct diff diff = { .options = options };
	struct report_page page = { .options = options, .scope = &diff.after };
	int result = run(&diff, &page, err);

	page_free(&page);
	sqlite3_free(diff.changes);
	sqlite3_free(diff.heading);
	scope_close(&diff.before);
	scope_close(&diff.after);
	return result;
}
