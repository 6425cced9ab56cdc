/*
 * Template expansion. Only the project's own SQL is scanned for {names}: what is put in their
 * place is never scanned again, so no name from a user or a recording can become SQL.
 */
#include "tools/perfq/query/template.h"

#include <string.h>

#include "tools/perfq/query/filters.h"
#include "tools/perfq/query/runs.h"

struct expansion {
	sqlite3_str *out;
	const struct scope *scope;
	const struct template_variable *variables;
};

static const char latency_weight[] =
	"coalesce(s.period, 1)"
	" / coalesce((SELECT threads FROM {db}parallelism WHERE sample_id = s.id), 1)";
static const char function_name[] =
	"coalesce(f.name, m.name || printf('+0x%x', coalesce(f.address, 0)))";

#include "tools/perfq/reports/parts/branches.sql.inc"
#include "tools/perfq/reports/parts/branches_summed.sql.inc"
#include "tools/perfq/reports/parts/call_weights_filtered.sql.inc"
#include "tools/perfq/reports/parts/call_weights_stored.sql.inc"
#include "tools/perfq/reports/parts/compared.sql.inc"
#include "tools/perfq/reports/parts/function_weights_filtered.sql.inc"
#include "tools/perfq/reports/parts/function_weights_stored.sql.inc"
#include "tools/perfq/reports/parts/function_weights_summed.sql.inc"
#include "tools/perfq/reports/parts/recording_weights_filtered.sql.inc"
#include "tools/perfq/reports/parts/recording_weights_stored.sql.inc"
#include "tools/perfq/reports/parts/recording_weights_summed.sql.inc"
#include "tools/perfq/reports/parts/recording_weights_waits.sql.inc"
#include "tools/perfq/reports/parts/self_weights_filtered.sql.inc"
#include "tools/perfq/reports/parts/self_weights_stored.sql.inc"
#include "tools/perfq/reports/parts/stack_weights.sql.inc"
#include "tools/perfq/reports/parts/stack_weights_summed.sql.inc"
#include "tools/perfq/reports/parts/stack_weights_waits.sql.inc"
#include "tools/perfq/reports/parts/wanted.sql.inc"

/*
 * Common table expressions that reports share. Sums that the converter stored hold for whole
 * events, so a filter on single samples needs the form that adds them up again.
 */
static const struct part {
	const char *name;
	const char *stored, *filtered;
	const char *summed;   /* In place of either, once tree/sums.c has done the sums. */
	const char *of_waits; /* Likewise, where those take the place of samples. */
} parts[] = {
	{ "stack_weights", stack_weights_sql, stack_weights_sql, stack_weights_summed_sql,
	  stack_weights_waits_sql },
	{ "wanted", wanted_sql, wanted_sql, NULL, NULL },
	{ "compared", compared_sql, compared_sql, NULL, "{recordings}" },
	{ "recording_weights", recording_weights_stored_sql, recording_weights_filtered_sql,
	  recording_weights_summed_sql, recording_weights_waits_sql },
	{ "self_weights", self_weights_stored_sql, self_weights_filtered_sql, NULL, NULL },
	{ "function_weights", function_weights_stored_sql, function_weights_filtered_sql,
	  function_weights_summed_sql, NULL },
	{ "call_weights", call_weights_stored_sql, call_weights_filtered_sql, NULL, NULL },
	{ "branches", branches_sql, branches_sql, branches_summed_sql, NULL },
};

static const char *form_of(const struct part *part, const struct scope *scope)
{
	if (scope->sums && part->summed)
		return part->summed;
	if (scope->filters.waits && part->of_waits)
		return part->of_waits;
	return filters_pick_samples(&scope->filters) ? part->filtered : part->stored;
}

static void expand(const struct expansion *expansion, const char *template);

static bool append_variable(const struct expansion *expansion, const char *name)
{
	for (const struct template_variable *v = expansion->variables; v && v->name; v++) {
		if (strcmp(v->name, name) != 0)
			continue;
		if (v->function)
			filter_function(expansion->out, expansion->scope, v->function);
		else if (v->text)
			sqlite3_str_appendf(expansion->out, "%Q", v->text);
		else
			sqlite3_str_appendall(expansion->out, v->sql);
		return true;
	}
	return false;
}

static bool append_shared(const struct expansion *expansion, const char *name)
{
	const struct scope *scope = expansion->scope;

	for (size_t i = 0; i < PREC_COUNT_OF(parts); i++) {
		if (strcmp(parts[i].name, name) == 0) {
			expand(expansion, form_of(&parts[i], scope));
			return true;
		}
	}
	return filter_named(expansion->out, scope, name);
}

static bool append_named(const struct expansion *expansion, const char *name)
{
	if (strcmp(name, "db") == 0)
		sqlite3_str_appendall(expansion->out, expansion->scope->prefix);
	else if (strcmp(name, "sums") == 0)
		sqlite3_str_appendall(expansion->out, expansion->scope->sums);
	else if (strcmp(name, "event") == 0)
		sql_append_text(expansion->out, expansion->scope->event, -1);
	else if (strcmp(name, "weight") == 0)
		expand(expansion, expansion->scope->filters.latency ? latency_weight
								    : "coalesce(s.period, 1)");
	else if (strcmp(name, "function_name") == 0)
		sqlite3_str_appendall(expansion->out, function_name);
	else if (strcmp(name, "sample_run") == 0)
		runs_append_first(expansion->out, expansion->scope, "s", "recording_id");
	else if (strcmp(name, "off_cpu_run") == 0)
		runs_append_first(expansion->out, expansion->scope, "o", "recording_id");
	else if (strcmp(name, "recording_run") == 0)
		runs_append_first(expansion->out, expansion->scope, "r", "id");
	else
		return append_variable(expansion, name) || append_shared(expansion, name);
	return true;
}

/* Leaves out the template's last newline, so that a comma can follow a part. */
static void expand(const struct expansion *expansion, const char *template)
{
	for (const char *at = template; *at && strcmp(at, "\n") != 0; at++) {
		char name[32] = "";
		size_t length = *at == '{' ? strspn(at + 1, "abcdefghijklmnopqrstuvwxyz_") : 0;

		if (length > 0 && length < sizeof(name) && at[length + 1] == '}')
			memcpy(name, at + 1, length);
		if (*name && append_named(expansion, name))
			at += length + 1;
		else
			sqlite3_str_appendchar(expansion->out, 1, *at);
	}
}

void template_append(sqlite3_str *out, const struct scope *scope, const char *template,
		     const struct template_variable *variables)
{
	expand(&(struct expansion){ out, scope, variables }, template);
}

char *template_expand(const struct scope *scope, const char *template,
		      const struct template_variable *variables)
{
	sqlite3_str *out = sqlite3_str_new(NULL);

	template_append(out, scope, template, variables);
	return sqlite3_str_finish(out);
}
