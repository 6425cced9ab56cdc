/*
 * Template expansion. Only the project's own SQL is scanned for {names}: what is put in their
 * place is never scanned again, so no name from a user or a recording can become SQL.
 */
#include "tools/perfq/query/template.h"

#include <string.h>

#include "tools/perfq/query/filters.h"
#include "tools/perfq/query/fold.h"
#include "tools/perfq/query/runs.h"
#include "tools/perfq/query/weighing.h"

struct expansion {
	sqlite3_str *out;
	const struct scope *scope;
	const struct template_variable *variables;
};

static const char latency_weight[] =
	"coalesce(s.period, 1)"
	" / coalesce((SELECT threads FROM {db}parallelism WHERE sample_id = s.id), 1)";
static const char time_weight[] =
	"CAST(s.period * (SELECT ns_per_period FROM {db}events WHERE id = s.event_id) AS INTEGER)";
static const char function_name[] =
	"coalesce(f.name, m.name || printf('+0x%x', coalesce(f.address, 0)))";

#include "tools/perfq/reports/parts/annotated.sql.inc"
#include "tools/perfq/reports/parts/branches.sql.inc"
#include "tools/perfq/reports/parts/branches_folded.sql.inc"
#include "tools/perfq/reports/parts/branches_summed.sql.inc"
#include "tools/perfq/reports/parts/call_weights_filtered.sql.inc"
#include "tools/perfq/reports/parts/call_weights_stored.sql.inc"
#include "tools/perfq/reports/parts/compared.sql.inc"
#include "tools/perfq/reports/parts/defined_at.sql.inc"
#include "tools/perfq/reports/parts/function_weights_filtered.sql.inc"
#include "tools/perfq/reports/parts/function_weights_stored.sql.inc"
#include "tools/perfq/reports/parts/function_weights_summed.sql.inc"
#include "tools/perfq/reports/parts/is_runtime.sql.inc"
#include "tools/perfq/reports/parts/line_hits.sql.inc"
#include "tools/perfq/reports/parts/line_hits_summed.sql.inc"
#include "tools/perfq/reports/parts/places.sql.inc"
#include "tools/perfq/reports/parts/recording_weights_filtered.sql.inc"
#include "tools/perfq/reports/parts/recording_weights_stored.sql.inc"
#include "tools/perfq/reports/parts/recording_weights_summed.sql.inc"
#include "tools/perfq/reports/parts/recording_weights_waits.sql.inc"
#include "tools/perfq/reports/parts/sampled_stacks.sql.inc"
#include "tools/perfq/reports/parts/self_weights_filtered.sql.inc"
#include "tools/perfq/reports/parts/self_weights_stored.sql.inc"
#include "tools/perfq/reports/parts/slot_step.sql.inc"
#include "tools/perfq/reports/parts/slots.sql.inc"
#include "tools/perfq/reports/parts/slots_waits.sql.inc"
#include "tools/perfq/reports/parts/stack_weights.sql.inc"
#include "tools/perfq/reports/parts/stack_weights_waits.sql.inc"
#include "tools/perfq/reports/parts/timed_spans.sql.inc"
#include "tools/perfq/reports/parts/wait_weights.sql.inc"
#include "tools/perfq/reports/parts/wanted.sql.inc"
#include "tools/perfq/reports/parts/weighed_waits.sql.inc"

/*
 * Common table expressions that reports share. Sums that the converter stored hold for whole
 * events, so a filter on single samples needs the form that adds them up again.
 */
static const struct part {
	const char *name;
	const char *stored, *filtered;
	const char *summed;	/* In place of either, once tree/sums.c has done its sums. */
	enum stack_sums sums;	/* Which those are. */
	const char *with_waits; /* Otherwise, where those are weighed too. */
} parts[] = {
	{ "sampled_stacks", sampled_stacks_sql, .summed = "SELECT * FROM {sums}", SUM_STACKS },
	{ "stack_weights", stack_weights_sql, .with_waits = stack_weights_waits_sql },
	{ "wait_weights", .stored = wait_weights_sql },
	{ "is_runtime", .stored = is_runtime_sql },
	{ "defined_at", .stored = defined_at_sql },
	{ "function_label",
	  .stored = "{function_name} || ifnull(' (' || {defined_at} || ')', '')" },
	{ "annotated", .stored = annotated_sql },
	{ "wanted", .stored = wanted_sql },
	{ "timed_spans", .stored = timed_spans_sql },
	{ "compared", compared_sql, .with_waits = "{recordings}" },
	{ "recording_weights", recording_weights_stored_sql, recording_weights_filtered_sql,
	  recording_weights_summed_sql, SUM_FUNCTIONS, recording_weights_waits_sql },
	{ "self_weights", self_weights_stored_sql, .filtered = self_weights_filtered_sql },
	{ "function_weights", function_weights_stored_sql, function_weights_filtered_sql,
	  function_weights_summed_sql, .sums = SUM_FUNCTIONS },
	{ "call_weights", call_weights_stored_sql, .filtered = call_weights_filtered_sql },
	{ "branches", branches_sql, .summed = branches_summed_sql, SUM_BRANCHES },
	{ "places", .stored = places_sql },
	{ "line_hits", line_hits_sql, .summed = line_hits_summed_sql, SUM_LINES },
	{ "sample_start",
	  .stored = "(SELECT start_ns FROM {db}recordings WHERE id = {sample_run})" },
	{ "slot_step", .stored = slot_step_sql },
	{ "slots", slots_sql, .summed = "run_slots AS (SELECT * FROM {sums})", SUM_SLOTS,
	  slots_waits_sql },
	{ "weighed", "{db}samples s\n  WHERE {samples}", .with_waits = weighed_waits_sql },
	{ "weight", "{sample_weight}", .with_waits = "s.weight" },
	{ "preempted", "NULL", .with_waits = "s.preempted" },
	{ "first_depth", "0", .with_waits = "s.first_depth" },
	{ "counts_as", "1", .with_waits = "(s.preempted IS NULL OR NOT {is_wall})" },
};

static const char *form_of(const struct part *part, const struct scope *scope)
{
	if (scope->sums && scope->sums_kind == part->sums)
		return part->summed;
	if (scope->filters.folds_recursion && part->sums == SUM_BRANCHES)
		return branches_folded_sql;
	if (scope->filters.weighing & WEIGHS_WAITS && part->with_waits)
		return part->with_waits;
	return part->filtered && filters_pick_samples(&scope->filters) ? part->filtered
								       : part->stored;
}

static const char *sample_weight(const struct sample_filters *filters)
{
	if (filters->weighing & WEIGHS_CPU_TIME)
		return time_weight;
	return filters->latency ? latency_weight : "coalesce(s.period, 1)";
}

static void expand(const struct expansion *expansion, const char *template);

static bool append_variable(const struct expansion *expansion, const char *name)
{
	for (const struct template_variable *v = expansion->variables; v && v->name; v++) {
		if (strcmp(v->name, name) != 0)
			continue;
		if (v->function)
			filter_function(expansion->out, expansion->scope, v->function);
		else if (v->module)
			filter_module(expansion->out, v->module);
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

static bool append_named(const struct expansion *expansion, const char *name, const char *rest)
{
	if (strcmp(name, "db") == 0)
		fold_append_prefix(expansion->out, expansion->scope, rest);
	else if (strcmp(name, "sums") == 0)
		sqlite3_str_appendall(expansion->out, expansion->scope->sums);
	else if (strcmp(name, "event") == 0)
		sql_append_text(expansion->out, weighing_label(expansion->scope), -1);
	else if (strcmp(name, "sample_weight") == 0)
		expand(expansion, sample_weight(&expansion->scope->filters));
	else if (strcmp(name, "is_wall") == 0)
		expand(expansion,
		       expansion->scope->filters.weighing == WEIGHS_WALL ? "true" : "false");
	else if (strcmp(name, "by_span") == 0)
		expand(expansion,
		       filters_pick_spans(&expansion->scope->filters) ? "true" : "false");
	else if (strcmp(name, "function_name") == 0)
		sqlite3_str_appendall(expansion->out, function_name);
	else if (strcmp(name, "sample_run") == 0)
		runs_append_first(expansion->out, expansion->scope, "s", "recording_id");
	else if (strcmp(name, "sample_start") == 0 && runs_are_one(expansion->scope))
		sqlite3_str_appendf(expansion->out, "(%lld)",
				    (long long)expansion->scope->start_ns);
	else if (strcmp(name, "off_cpu_run") == 0)
		runs_append_first(expansion->out, expansion->scope, "o", "recording_id");
	else if (strcmp(name, "span_run") == 0)
		runs_append_first(expansion->out, expansion->scope, "p", "recording_id");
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
		if (*name && append_named(expansion, name, at + length + 2))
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
