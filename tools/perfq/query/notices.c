#include "tools/perfq/query/notices.h"

#include "libformat/cli/message.h"
#include "tools/perfq/query/fold.h"

static const char incomplete_sql[] =
	"SELECT printf('%s is %s; see: %s problems', r.path,"
	" CASE r.status WHEN 'complete' THEN 'not whole' ELSE r.status END, {perfq})"
	" FROM {db}recordings r WHERE {recordings} AND (r.status <> 'complete'"
	" OR r.id IN (SELECT recording_id FROM {db}problems"
	" WHERE kind IN ('size_limit', 'cpu_late', 'cut_counts')))";
static const char uncertain_sql[] =
	"SELECT printf('left out %d waits of %.3f s in all, in which their threads may have run"
	" unseen; see: %s problems', count, ns / 1e9, {perfq})"
	" FROM (SELECT count(*) AS count, total(duration_ns) AS ns FROM {db}off_cpu o"
	" WHERE {uncertain}) WHERE count";

static const char stackless_sql[] =
	"SELECT 'no wait has a stack, so none is named; record with rec --off-cpu, as root'"
	" WHERE EXISTS (SELECT * FROM {db}off_cpu) AND NOT EXISTS (SELECT * FROM {db}off_cpu WHERE stack_id)";

int notice(const struct scope *scope, const char *template, const char *function,
	   struct prec_error *err)
{
	const struct template_variable variables[] = { { "function", .function = function },
						       { "perfq", .text = scope->perfq.text },
						       { 0 } };
	sqlite3_stmt *statement;
	int found = scope_first_row(scope, template, variables, &statement, err);
	bool has_text = found > 0 && sqlite3_column_type(statement, 0) == SQLITE_TEXT;

	if (has_text && !scope->is_quiet)
		say("%s", sqlite3_column_text(statement, 0));
	if (has_text && scope->notices)
		sqlite3_str_appendf(scope->notices, "%s\n", sqlite3_column_text(statement, 0));
	sqlite3_finalize(statement);
	return found < 0 ? -1 : 0;
}

int notice_incomplete(const struct scope *scope, struct prec_error *err)
{
	return notice(scope, incomplete_sql, NULL, err);
}

int notice_uncertain_waits(const struct scope *scope, struct prec_error *err)
{
	return notice(scope, uncertain_sql, NULL, err);
}

int notice_waits(const struct scope *scope, struct prec_error *err)
{
	if (!(scope->filters.weighing & WEIGHS_WAITS))
		return 0;
	const struct scope undone = fold_undone(scope);

	return notice(&undone, stackless_sql, NULL, err) ? -1 : notice_uncertain_waits(scope, err);
}
