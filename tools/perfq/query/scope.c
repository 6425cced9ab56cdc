/* Opens a scope and checks its filters, so that a misspelt name is an error, not a blank page. */
#include "tools/perfq/query/scope.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libformat/base/large.h"
#include "libformat/cli/output.h"
#include "tools/perfq/query/clock.h"
#include "tools/perfq/query/database.h"
#include "tools/perfq/query/filters.h"
#include "tools/perfq/query/input.h"
#include "tools/perfq/query/runs.h"
#include "tools/perfq/query/template.h"
#include "tools/perfq/query/weighing.h"
#include "tools/perfq/text/nearest.h"

int scope_fail(const struct scope *scope, struct prec_error *err)
{
	return database_fail(scope->db, scope->path, err);
}

int scope_execute(const struct scope *scope, const char *sql, struct prec_error *err)
{
	if (!sql)
		return prec_fail_memory(err);
	return sqlite3_exec(scope->db, sql, NULL, NULL, NULL) ? scope_fail(scope, err) : 0;
}

int scope_prepare(const struct scope *scope, const char *template,
		  const struct template_variable *variables, sqlite3_stmt **ret,
		  struct prec_error *err)
{
	char *sql = template_expand(scope, template, variables);

	*ret = NULL;
	if (!sql)
		return prec_fail_memory(err);
	int code = sqlite3_prepare_v2(scope->db, sql, -1, ret, NULL);

	sqlite3_free(sql);
	return code == SQLITE_OK ? 0 : scope_fail(scope, err);
}

int scope_first_row(const struct scope *scope, const char *template,
		    const struct template_variable *variables, sqlite3_stmt **ret,
		    struct prec_error *err)
{
	return scope_prepare(scope, template, variables, ret, err) ? -1
								   : scope_step(scope, *ret, err);
}

/* Fetching a row's texts here, where failure can be told from NULL, spares every caller that. */
int scope_step(const struct scope *scope, sqlite3_stmt *statement, struct prec_error *err)
{
	int code = sqlite3_step(statement);

	if (code != SQLITE_ROW)
		return code == SQLITE_DONE ? 0 : scope_fail(scope, err);
	for (int i = sqlite3_column_count(statement); i-- > 0;)
		if (sqlite3_column_type(statement, i) == SQLITE_TEXT &&
		    !sqlite3_column_text(statement, i))
			return prec_fail_memory(err);
	return 1;
}

int scope_insert(const struct scope *scope, sqlite3_stmt *statement, const uint64_t *values,
		 size_t count, struct prec_error *err)
{
	for (size_t i = 0; i < count; i++)
		sqlite3_bind_int64(statement, (int)i + 1, (sqlite3_int64)values[i]);
	sqlite3_step(statement);
	return sqlite3_reset(statement) == SQLITE_OK ? 0 : scope_fail(scope, err);
}

struct visit {
	row_visitor *take;
	void *context;
	bool failed;
};

/* The innermost that is under way. A bound pointer would cost a sixth of a scan. */
static _Thread_local struct visit *current_visit;

static void visit_row(sqlite3_context *call, int count, sqlite3_value **arguments)
{
	struct visit *visit = current_visit;

	(void)count;
	if (!visit || (visit->failed = visit->take(visit->context, arguments)))
		sqlite3_result_error(call, "visit() is only for perfq itself", -1);
}

static int define_visit(const struct scope *scope, struct prec_error *err)
{
	int code = sqlite3_create_function(scope->db, "visit", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
					   NULL, NULL, visit_row, sqlite3_result_null);

	return code == SQLITE_OK ? 0 : scope_fail(scope, err);
}

bool scope_open_twin(const struct scope *scope, struct scope *ret)
{
	struct prec_error ignored;

	*ret = *scope;
	ret->db = scope->is_folded || *scope->prefix ? NULL : database_open_twin(scope->db);
	return ret->db && !define_visit(ret, &ignored);
}

int scope_visit(const struct scope *scope, sqlite3_stmt *statement, row_visitor *take,
		void *context, struct prec_error *err)
{
	struct visit visit = { .take = take, .context = context }, *outer = current_visit;

	current_visit = &visit;
	sqlite3_step(statement);
	current_visit = outer;
	if (sqlite3_reset(statement) == SQLITE_OK)
		return 0;
	return visit.failed ? -1 : scope_fail(scope, err);
}

int scope_scan(const struct scope *scope, const char *template,
	       const struct template_variable *variables, row_visitor *take, void *context,
	       struct prec_error *err)
{
	sqlite3_stmt *scan;
	bool failed = scope_prepare(scope, template, variables, &scan, err) ||
		      scope_visit(scope, scan, take, context, err);

	sqlite3_finalize(scan);
	return failed ? -1 : 0;
}

int scope_has_row(const struct scope *scope, const char *template,
		  const struct template_variable *variables, struct prec_error *err)
{
	sqlite3_stmt *statement;
	int found = scope_first_row(scope, template, variables, &statement, err);

	sqlite3_finalize(statement);
	return found;
}

/* Always fails: there is no @what called @name, and the query @names lists those that there are. */
static int fail_unknown(const struct scope *scope, const char *what, const char *name,
			const char *names, struct prec_error *err)
{
	struct nearest_names nearest = { .wanted = name };
	sqlite3_stmt *statement;
	int more = scope_first_row(scope, names, NULL, &statement, err);

	for (; more > 0; more = scope_step(scope, statement, err))
		if (sqlite3_column_type(statement, 0) == SQLITE_TEXT)
			nearest_offer(&nearest, (const char *)sqlite3_column_text(statement, 0));
	sqlite3_finalize(statement);
	if (more < 0)
		return -1;
	size_t taken = strlen(scope->name) + strlen(name);

	if (nearest.held && *name && strcmp(what, "function") == 0)
		return prec_fail(
			err, PREC_ERROR_ARGUMENT,
			"%s has no function '%s'%s; '..%s..' stands for every name that holds it",
			scope->name, name, nearest_text(&nearest, taken + strlen(name)), name);
	return prec_fail(err, PREC_ERROR_ARGUMENT, "%s has no %s '%s'%s", scope->name, what, name,
			 nearest_text(&nearest, taken));
}

int scope_check_function(const struct scope *scope, const char *name, struct prec_error *err)
{
	const struct template_variable variables[] = { { .name = "function", .function = name },
						       { 0 } };
	int found =
		scope_has_row(scope, "SELECT 1 FROM functions f WHERE {function}", variables, err);

	if (found)
		return found < 0 ? -1 : 0;
	return fail_unknown(scope, "function", name,
			    "SELECT DISTINCT {function_name} FROM functions f"
			    " LEFT JOIN modules m ON m.id = f.module_id",
			    err);
}

static int check_module(const struct scope *scope, const char *name, struct prec_error *err)
{
	const struct template_variable variables[] = { { "module", .module = name }, { 0 } };
	int found = scope_has_row(scope, "SELECT 1 FROM modules m WHERE {module}", variables, err);

	if (found)
		return found < 0 ? -1 : 0;
	return fail_unknown(scope, "module", name, "SELECT DISTINCT name FROM modules", err);
}

/* A function or a module may be new or gone, so it is enough that @other, if any, has it. */
static int check_names(const struct scope *scope, const struct scope *other, struct prec_error *err)
{
	const struct cli_words *under = &scope->filters.under, *only = &scope->filters.only;

	for (size_t i = 0; i < under->count; i++)
		if ((!other || scope_check_function(other, under->at[i], err)) &&
		    scope_check_function(scope, under->at[i], err))
			return -1;
	for (size_t i = 0; i < only->count; i++)
		if ((!other || check_module(other, only->at[i], err)) &&
		    check_module(scope, only->at[i], err))
			return -1;
	return 0;
}

static int any_recording(const struct scope *scope, struct prec_error *err)
{
	return scope_has_row(scope, "SELECT 1 FROM recordings r WHERE {recordings}", NULL, err);
}

/* Check one --label, or else one --recording, with no other filter. */
static int check_choice(const struct scope *scope, bool is_label, const char *word,
			struct prec_error *err)
{
	struct scope alone = { .db = scope->db, .path = scope->path, .name = scope->path };
	struct cli_words *words = is_label ? &alone.filters.labels : &alone.filters.recordings;

	alone.prefix = "";
	*words = (struct cli_words){ .at = &word, .count = 1 };
	int found = any_recording(&alone, err);

	if (found)
		return found < 0 ? -1 : 0;
	if (is_label)
		return fail_unknown(&alone, "label", word,
				    "SELECT DISTINCT key || '=' || value FROM labels", err);
	return fail_unknown(&alone, "recording", word, "SELECT DISTINCT path FROM recordings", err);
}

static int check_recordings(const struct scope *scope, struct prec_error *err)
{
	const struct sample_filters *filters = &scope->filters;

	for (size_t i = 0; i < filters->labels.count; i++)
		if (check_choice(scope, true, filters->labels.at[i], err))
			return -1;
	for (size_t i = 0; i < filters->recordings.count; i++)
		if (check_choice(scope, false, filters->recordings.at[i], err))
			return -1;
	if (filters->labels.count + filters->recordings.count < 2)
		return 0;
	int found = any_recording(scope, err);

	if (found)
		return found < 0 ? -1 : 0;
	return prec_fail(err, PREC_ERROR_ARGUMENT,
			 "no recording in %s matches every --label and --recording", scope->path);
}

static int check_spans(const struct scope *scope, struct prec_error *err)
{
	const struct cli_words *names = &scope->filters.spans;
	int found = filters_pick_spans(&scope->filters)
			    ? scope_has_row(scope, "SELECT 1 FROM spans", NULL, err)
			    : 1;

	if (!found)
		return prec_fail(err, PREC_ERROR_ARGUMENT,
				 "%s has no spans; record with rec --trace FUNC", scope->path);
	for (size_t i = 0; found > 0 && i < names->count; i++) {
		const struct template_variable variables[] = { { "name", .text = names->at[i] },
							       { 0 } };

		found = scope_has_row(scope, "SELECT 1 FROM spans WHERE name = {name}", variables,
				      err);
		if (!found)
			return fail_unknown(
				&(struct scope){
					.db = scope->db, .path = scope->path, .name = scope->path },
				"span", names->at[i], "SELECT DISTINCT name FROM spans", err);
	}
	return found < 0 ? -1 : 0;
}

/* If @other, which may be NULL, has the file open, its connection serves for both. */
static int open_recordings(struct scope *scope, const char *path, const struct scope *other,
			   struct prec_error *err)
{
	const char *usual = input_default();

	scope->path = path ? path : usual;
	scope->prefix = "";
	scope->perfq = strcmp(scope->path, usual) == 0
			       ? path_printf("perfq")
			       : path_printf("perfq -i %s", path_for_shell(scope->path).text);
	if (!scope->name)
		scope->name = scope->path;
	if (other && strcmp(other->path, scope->path) == 0) {
		scope->db = other->db;
		scope->borrows_db = true;
	} else if (protect_input(scope->path, err) ||
		   protect_input(path_printf("%s-wal", scope->path).text, err) ||
		   input_open(scope->path, &scope->db, err) || define_visit(scope, err) ||
		   input_warn_if_stale(scope, err)) {
		return -1;
	}
	return check_recordings(scope, err) || check_spans(scope, err) || runs_find(scope, err)
		       ? -1
		       : clock_resolve(scope, err);
}

int scope_open(struct scope *scope, const struct perfq_options *options, struct prec_error *err)
{
	*scope = (struct scope){ .filters = options->filters, .name = options->input_name };
	return open_recordings(scope, options->input, NULL, err) ? -1
								 : check_names(scope, NULL, err);
}

void scope_close(struct scope *scope)
{
	if (!scope->borrows_db)
		sqlite3_close_v2(scope->db);
	free(scope->event);
	free(scope->runs);
	prec_large_free(scope->weights);
	free(scope->own_path);
	free(scope->own_labels);
	*scope = (struct scope){ 0 };
}

/* The connection may have been replaced since @host was opened. */
int scope_share(struct scope *scope, const struct scope *host, const char *name,
		struct prec_error *err)
{
	int result = database_attach(host->db, name, scope->db, scope->path, err);

	scope->db = host->db;
	scope->borrows_db = true;
	return result ? -1 : define_visit(scope, err);
}

/* Type 1 is PERF_TYPE_SOFTWARE, whose first two events are cpu-clock and task-clock. */
static const char choose_event_sql[] =
	"SELECT CASE WHEN is_exact THEN name ELSE base_name END, is_exact, type = 1 AND config IN (0, 1)"
	"  FROM (SELECT e.*, e.base_name <> ifnull(?1, e.base_name) OR (ifnull(e.name = ?1, true)"
	"          AND EXISTS (SELECT * FROM {db}event_labels JOIN {db}events d ON d.id = event_id"
	"                       WHERE d.recording_id = r.id AND d.base_name = e.base_name"
	"                         AND label <> d.base_name)) AS is_exact"
	"          FROM {db}events e JOIN {db}recordings r ON r.id = e.recording_id"
	"          JOIN {db}event_labels l ON l.event_id = e.id WHERE {recordings}"
	"           AND (?1 IN (e.base_name, e.name) OR (?1 IS NULL AND"
	"                CASE WHEN ?2 THEN e.ns_per_period ELSE l.rank END NOT NULL))"
	"         ORDER BY e.base_name <> ?1, e.name <> ?1,"
	"                  (?1 IS NULL) * ifnull(l.rank, 1), e.id LIMIT 1)";

int scope_choose_event(struct scope *scope, const char *name, struct prec_error *err)
{
	sqlite3_stmt *statement;
	char *event = NULL;

	if (scope->filters.weighing == WEIGHS_WAITS)
		return 0;
	if (scope_prepare(scope, choose_event_sql, NULL, &statement, err))
		return -1;
	sqlite3_bind_text(statement, 1, name, -1, SQLITE_STATIC);
	sqlite3_bind_int(statement, 2, scope->filters.weighing != WEIGHS_PERIODS);
	int found = scope_step(scope, statement, err);

	if (found > 0 && sqlite3_column_type(statement, 0) == SQLITE_TEXT) {
		event = strdup((const char *)sqlite3_column_text(statement, 0));
		scope->event_is_exact = sqlite3_column_int(statement, 1);
		scope->event_is_time = sqlite3_column_int(statement, 2);
		if (!event)
			found = prec_fail_memory(err);
	}
	sqlite3_finalize(statement);
	if (found == 0 && name)
		found = fail_unknown(
			scope, "event", name,
			"SELECT DISTINCT e.base_name FROM {db}events e"
			" JOIN {db}recordings r ON r.id = e.recording_id WHERE {recordings}",
			err);
	free(scope->event);
	scope->event = event;
	return found < 0 ? -1 : weighing_check(scope, err);
}

/* Open one side of a comparison. A file that has a label's name is taken as the file. */
static int open_side(struct scope *scope, const char *operand, const char *input,
		     const struct scope *other, struct prec_error *err)
{
	struct cli_words *labels = &scope->filters.labels;

	if (!operand || !strchr(operand, '=') || access(operand, F_OK) == 0)
		return open_recordings(scope, operand ? operand : input, other, err);
	scope->own_labels = calloc(labels->count + 1, sizeof(*labels->at));
	if (!scope->own_labels)
		return prec_fail_memory(err);
	for (size_t i = 0; i < labels->count; i++)
		scope->own_labels[i] = labels->at[i];
	labels->at = scope->own_labels;
	labels->at[labels->count++] = operand;
	scope->name = operand;
	return open_recordings(scope, input, other, err);
}

int scope_open_pair(struct scope *before, struct scope *after, const struct perfq_options *options,
		    struct prec_error *err)
{
	const struct cli_words *labels = &options->filters.labels;
	struct cli_words sides = options->operands;

	*before = *after = (struct scope){ .filters = options->filters, .is_side = true };
	if (sides.count > 2)
		return refuse(err, "a comparison has two sides, and '%s' is a third", sides.at[2]);
	if (sides.count == 0 && labels->count == 2 &&
	    strncmp(labels->at[0], labels->at[1], strcspn(labels->at[0], "=") + 1) == 0) {
		sides = *labels;
		before->filters.labels.count = after->filters.labels.count = 0;
	}
	if (sides.count == 0 && options->filters.slower_ns) {
		before->filters.is_rest = true;
		before->name = "the other calls";
		after->name = "the slower calls";
		before->is_per_call = after->is_per_call = true;
	}
	if (has_times_of_day(&options->filters))
		return refuse(
			err,
			"the two sides ran at different times of day; give --time in seconds since the start");
	if (open_side(after, sides.count > 1 ? sides.at[1] : NULL, options->input, NULL, err))
		return -1;
	if (sides.count == 0 && !after->is_per_call) {
		struct path_text target;

		/* The previous database is beside the file that a link leads to. */
		if (path_follow(after->path, &target))
			target = path_printf("%s", after->path);
		before->own_path = strdup(path_printf("%s.old", target.text).text);
		if (!before->own_path)
			return prec_fail_memory(err);
		if (access(before->own_path, F_OK) != 0)
			return prec_fail(
				err, PREC_ERROR_ARGUMENT,
				"there is no %s to compare with; name two databases or labels",
				before->own_path);
	}
	if (open_side(before, sides.count ? sides.at[0] : before->own_path, options->input, after,
		      err) ||
	    check_names(after, before, err))
		return -1;
	if (scope_choose_event(before, options->filters.event, err) ||
	    scope_choose_event(after, before->event, err))
		return -1;
	if (!weighing_label(before))
		return prec_fail(err, PREC_ERROR_ARGUMENT, "%s has no samples to compare",
				 before->name);
	return 0;
}
