/* Runs a report of the catalog: chooses the event, fills in its queries, and explains a blank. */
#include "tools/perfq/commands/report.h"

#include <string.h>

#include "tools/perfq/commands/source.h"
#include "tools/perfq/query/filters.h"
#include "tools/perfq/query/fold.h"
#include "tools/perfq/query/instructions.h"
#include "tools/perfq/query/notices.h"
#include "tools/perfq/query/weighing.h"
#include "tools/perfq/tree/sums.h"

static const char source_sql[] =
	"source_line(file, line, (SELECT strftime('%s', max(started_at)) FROM recordings))";
#include "tools/perfq/reports/inlined_copies.sql.inc"
#include "tools/perfq/reports/namesakes.sql.inc"
#include "tools/perfq/reports/no_code.sql.inc"

const char *limit_sql(char buffer[NUMBER_BYTES], const struct perfq_options *options)
{
	long long limit = options->limit < 0 ? options->command->limit : options->limit;

	return sqlite3_snprintf(NUMBER_BYTES, buffer, "%lld", limit ? limit : -1);
}

static const char other_events_sql[] =
	"SELECT 'showing ' || {event} || '; --event picks another: '"
	" || group_concat(label, ', ') FROM (SELECT DISTINCT label FROM event_labels"
	" JOIN events e ON e.id = event_id JOIN recordings r ON r.id = e.recording_id"
	" WHERE {recordings} AND e.samples > 0 AND label <> {event} LIMIT 5)";

static const char idle_sql[] =
	"SELECT printf('left out %.3f s of waiting for work, as on condition variables; --idle shows that',"
	" ns / 1e9) FROM (SELECT sum(duration_ns) AS ns FROM lock_waits l WHERE {locks} AND NOT contended) WHERE ns";

static int choose_event(struct scope *scope, const struct perfq_command *report,
			struct prec_error *err)
{
	sqlite3_stmt *statement;

	if (scope->filters.event || !report->event_query)
		return scope_choose_event(scope, scope->filters.event, err);
	int found = scope_first_row(scope, report->event_query, NULL, &statement, err);

	if (found > 0)
		found = scope_choose_event(scope, (const char *)sqlite3_column_text(statement, 0),
					   err);
	sqlite3_finalize(statement);
	return found < 0 ? -1 : 0;
}

/* FUNC, or NULL. */
static const char *function_of(const struct perfq_options *options)
{
	return options->operands.count ? options->operands.at[0] : NULL;
}

static int add_up(struct scope *scope, const struct perfq_options *options,
		  const struct perfq_command *report, const struct template_variable *variables,
		  struct prec_error *err)
{
	switch (options->show_sql ? SUM_NONE : report->sums) {
	case SUM_STACKS:
		return sum_stacks(scope, "stack_sums", function_of(options), err);
	case SUM_FUNCTIONS:
		return sum_functions(scope, "function_sums", err);
	case SUM_BRANCHES:
		return sum_branches(scope, "branch_sums", options->min_percent, err);
	case SUM_SLOTS:
		return sum_slots(scope, "slot_sums", variables, err);
	case SUM_LINES:
		return sum_lines(scope, "line_sums", variables, err);
	default:
		return 0;
	}
}

static int list_code(const struct scope *scope, const char *function,
		     const struct template_variable *variables, struct prec_error *err)
{
	sqlite3_stmt *row;
	int found = scope_first_row(scope, no_code_sql, variables, &row, err);

	if (found > 0)
		found = prec_fail(err, PREC_ERROR_ARGUMENT, "%s has no code of '%s': %s",
				  scope->name, function, sqlite3_column_text(row, 0));
	sqlite3_finalize(row);
	return found ? -1
		     : instructions_complete(scope, "c.function_id IN ({annotated})", variables,
					     err);
}

static int prepare_sections(struct report_page *page, struct scope *scope,
			    const struct perfq_command *report, struct prec_error *err)
{
	const struct perfq_options *options = page->options;
	bool callers = strcmp(report->name, "callers") == 0;
	char limit[NUMBER_BYTES], interval[NUMBER_BYTES] = "NULL", percent[NUMBER_BYTES];
	char from[NUMBER_BYTES], to[NUMBER_BYTES] = "9e18";

	sqlite3_snprintf(NUMBER_BYTES, from, "%lld",
			 scope->filters.from.is_clock ? 0 : (long long)scope->filters.from.ns);
	if (scope->filters.to.given && !scope->filters.to.is_clock)
		sqlite3_snprintf(NUMBER_BYTES, to, "%lld", (long long)scope->filters.to.ns);
	if (options->interval_ns)
		sqlite3_snprintf(NUMBER_BYTES, interval, "%lld", (long long)options->interval_ns);
	const struct template_variable variables[] = {
		{ .name = "function", .function = function_of(options), .sql = "true" },
		{ .name = "limit", .sql = limit_sql(limit, options) },
		{ .name = "by", .sql = options->by == BY_TOTAL ? "total" : "self" },
		{ .name = "interval", .sql = interval },
		{ .name = "from", .sql = from },
		{ .name = "to", .sql = to },
		{ .name = "min_percent",
		  .sql = sqlite3_snprintf(NUMBER_BYTES, percent, "%!.15g", options->min_percent) },
		{ .name = "idle", .sql = options->idle ? "true" : "false" },
		{ .name = "own_side", .sql = callers ? "callee" : "caller" },
		{ .name = "other_side", .sql = callers ? "caller" : "callee" },
		{ .name = "step", .sql = callers ? "+ 1" : "- 1" },
		{ .name = "callee_depth", .sql = callers ? "j.key" : "j.key - 1" },
		{ .name = "source", .sql = options->show_sql ? "NULL" : source_sql },
		{ 0 },
	};

	if (add_up(scope, options, report, variables, err) ||
	    (report->lists_code && list_code(scope, function_of(options), variables, err)))
		return -1;
	for (const struct report_section *const *section = report->sections; *section; section++) {
		if ((*section)->only_counting && page->count && weighing_label(page->scope))
			continue;
		struct query_result *result = &page->results[page->count];

		if (scope_prepare(page->scope, (*section)->sql, variables, &result->statement, err))
			return -1;
		result->is_report = true;
		result->section = report->sections[1] ? (*section)->name : NULL;
		page->sections[page->count++] = *section;
	}
	return 0;
}

/* --under has to see the stacks before they are folded. */
static int choose_frames(struct scope *scope, const struct perfq_options *options, char **script,
			 struct prec_error *err)
{
	const char *function = function_of(options);
	const struct template_variable variables[] = { { "function", .function = function },
						       { 0 } };

	if ((function && scope_check_function(scope, function, err)) ||
	    (!options->show_sql && mark_under(scope, "is_under", err)) ||
	    fold_stacks(scope, script, err))
		return -1;
	if (!function || !scope->is_folded)
		return 0;
	int found =
		scope_has_row(scope, "SELECT 1 FROM functions f WHERE {function}", variables, err);

	if (found)
		return found < 0 ? -1 : 0;
	return prec_fail(err, PREC_ERROR_ARGUMENT,
			 "'%s' is in a module that --only or --hide leaves out;"
			 " --under picks the samples that have it",
			 function);
}

static void explain_blank(const struct report_page *page, const struct perfq_command *report)
{
	const struct report_section *section = page->sections[0];
	const struct scope *scope = page->scope;
	struct sample_filters unweighed = scope->filters;

	unweighed.weighing = WEIGHS_PERIODS;
	bool filtered = filters_pick_samples(&unweighed);

	if (section->when_empty)
		say("nothing to show; %s%s", filtered ? "widen the filters, or " : "",
		    section->when_empty);
	else if (!(report->options & TAKES_EVENT))
		say("%s has no %s", scope->name, section->name);
	else if (scope->filters.weighing == WEIGHS_WAITS && !filtered)
		say("nothing to show; record with rec --off-cpu");
	else if (!weighing_label(scope) && page->options->input_name)
		say("%s has no samples", scope->name);
	else if (!weighing_label(scope))
		say("%s has no samples; to see what it has, run: %s summary", scope->name,
		    scope->perfq.text);
	else if (function_of(page->options))
		say("%s has no %s in %s samples of %s", page->options->operands.at[0],
		    section->name, filtered ? "the chosen" : "the", weighing_label(scope));
	else
		say("no samples of %s%s", weighing_label(scope),
		    filtered ? " match the filters" : "");
}

/* A summary must not look clean because its trouble is in the rows that it leaves out. */
static int notice_cut_lists(const struct report_page *page, int64_t limit, struct prec_error *err)
{
	bool cut = false;

	for (size_t i = 0; i < page->count; i++) {
		const struct report_section *section = page->sections[i];

		if (!section->exhaustive || limit == 0 || (int64_t)page->results[i].rows < limit)
			continue;
		say("stopped at %zu %s; 'perfq %s' lists all", page->results[i].rows, section->name,
		    section->name);
		cut = true;
	}
	return cut ? notice_incomplete(page->scope, err) : 0;
}

static int run(struct report_page *page, struct scope *scope, const struct perfq_command *report,
	       struct prec_error *err)
{
	const struct perfq_options *options = page->options;
	bool has_event = report->options & TAKES_EVENT;
	bool one_section = !report->sections[1];

	if (scope_open(scope, options, err) ||
	    ((has_event || report->weighing) && choose_event(scope, report, err)) ||
	    choose_frames(scope, options, &page->preamble, err) || source_register(scope, err) ||
	    prepare_sections(page, scope, report, err))
		return -1;
	if (options->show_sql)
		return page_print(page, err);
	if (has_event && one_section && !options->filters.event && !report->event_query &&
	    !options->filters.weighing && notice(scope, other_events_sql, NULL, err))
		return -1;
	if (function_of(options) && notice(scope, namesakes_sql, function_of(options), err))
		return -1;
	if (report->lists_code && notice(scope, inlined_copies_sql, function_of(options), err))
		return -1;
	if ((report->callers != CALLERS_UNDER || (has_event && options->filters.under.count)) &&
	    page_note_stacks(page, scope, err))
		return -1;
	if (notice_waits(scope, err) ||
	    (report->options & TAKES_IDLE && !options->idle && notice(scope, idle_sql, NULL, err)))
		return -1;
	/* The others show it in their rows. */
	if ((report->options & (TAKES_PLACE | TAKES_PROCESS) && !report->sections[0]->card &&
	     notice_incomplete(scope, err)) ||
	    page_print(page, err))
		return -1;
	if (page->results[0].rows == 0)
		explain_blank(page, report);
	else if (one_section && options->format != FORMAT_TABLE && options->limit < 0 &&
		 (int64_t)page->results[0].rows == report->limit)
		say("stopped at %zu rows; -n 0 gives all", page->results[0].rows);
	if (!one_section && options->limit < 0)
		return notice_cut_lists(page, report->limit, err);
	return 0;
}

int report_run(const struct perfq_options *options, struct prec_error *err)
{
	struct scope scope = { 0 };
	struct report_page page = { .options = options, .scope = &scope };
	int result = run(&page, &scope, options->command, err);

	page_free(&page);
	scope_close(&scope);
	return result;
}
