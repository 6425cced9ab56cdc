#include "tools/perfq/query/fold.h"

#include <string.h>

#include "tools/perfq/query/filters.h"
#include "tools/perfq/query/template.h"

#include "tools/perfq/reports/parts/fold.sql.inc"

/* Temporary tables have one schema, so those of an attached database have its name in theirs. */
static struct path_text kept_prefix(const struct scope *scope)
{
	return path_printf("%.*s%s", (int)strcspn(scope->prefix, "."), scope->prefix,
			   *scope->prefix ? "_" : "");
}

static bool is_replaced(const char *text)
{
	static const char *const tables[] = { "modules",      "functions",  "frames",
					      "stack_nodes",  "stack_rows", "stacks",
					      "stack_frames", "samples",    "off_cpu" };
	size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz_");

	for (size_t i = 0; i < PREC_COUNT_OF(tables); i++)
		if (strlen(tables[i]) == length && prec_starts_with(text, tables[i]))
			return true;
	return false;
}

void fold_append_prefix(sqlite3_str *out, const struct scope *scope, const char *text)
{
	if (scope->is_folded && is_replaced(text))
		sqlite3_str_appendall(out, kept_prefix(scope).text);
	else
		sqlite3_str_appendall(out, scope->prefix);
}

struct scope fold_undone(const struct scope *scope)
{
	struct scope undone = *scope;

	if (scope->is_folded && !*scope->prefix)
		undone.prefix = "main.";
	undone.is_folded = false;
	return undone;
}

int fold_stacks(struct scope *scope, char **script, struct prec_error *err)
{
	scope->is_folded = filters_fold(&scope->filters);
	/* Two sides of one database share its tables. */
	if (!scope->is_folded || (scope->borrows_db && !*scope->prefix))
		return 0;
	const struct scope undone = fold_undone(scope);
	const struct path_text prefix = kept_prefix(scope);
	const struct template_variable variables[] = {
		{ "kept", .sql = prefix.text },
		{ "keeps_unknown", .sql = scope->filters.only.count ? "false" : "true" },
		{ 0 },
	};
	char *sql = template_expand(&undone, fold_sql, variables);
	int result = scope_execute(scope, sql, err);

	if (!result && script) {
		char *longer = sqlite3_mprintf("%s%s\n\n", *script ? *script : "", sql);

		sqlite3_free(*script);
		*script = longer;
		result = longer ? 0 : prec_fail_memory(err);
	}
	sqlite3_free(sql);
	return result;
}
