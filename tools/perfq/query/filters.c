/* Writes the filters as SQL that a person can read, since --show-sql prints it. */
#include "tools/perfq/query/filters.h"

#include <stdlib.h>
#include <string.h>

#include "tools/perfq/query/clock.h"
#include "tools/perfq/query/fold.h"
#include "tools/perfq/query/runs.h"
#include "tools/perfq/query/template.h"
#include "tools/perfq/text/text.h"

#include "tools/perfq/reports/parts/under.sql.inc"
#include "tools/perfq/reports/parts/within.sql.inc"

/* Conditions joined by AND. */
struct conjunction {
	sqlite3_str *out;
	const struct scope *scope;
	const char *row; /* The alias of the table that they test. */
	bool started;
};

static void next_condition(struct conjunction *all)
{
	if (all->started)
		sqlite3_str_appendall(all->out, "\n    AND ");
	all->started = true;
}

void sql_append_text(sqlite3_str *out, const char *text, int length)
{
	if (!text) {
		sqlite3_str_appendall(out, "NULL");
		return;
	}
	if (length < 0)
		length = (int)strlen(text);
	if (text_is_printable(text, length)) {
		sqlite3_str_appendf(out, "'%.*q'", length, text);
		return;
	}
	sqlite3_str_appendall(out, "CAST(x'");
	for (int i = 0; i < length; i++)
		sqlite3_str_appendf(out, "%02x", (unsigned char)text[i]);
	sqlite3_str_appendall(out, "' AS TEXT)");
}

bool filters_pick_samples(const struct sample_filters *filters)
{
	return filters->pids.count || filters->tids.count || filters->cpus.count ||
	       filters->comms.count || filters->under.count || filters->from.given ||
	       filters->to.given || filters->latency || filters->weighing ||
	       filters_pick_spans(filters) || filters_fold(filters);
}

static bool is_number(const char *text, const char *digits)
{
	return *text && text[strspn(text, digits)] == '\0';
}

/* A shortened name can be pasted back: each ".." in it stands for any text. */
static void add_shortened(sqlite3_str *out, const char *column, const char *name)
{
	sqlite3_str *pattern = sqlite3_str_new(NULL);

	for (const char *at = name; *at; at++) {
		size_t dots = strspn(at, ".");

		if (dots >= 2)
			sqlite3_str_appendall(pattern, "*");
		else
			sqlite3_str_appendf(pattern, strchr("*?[", *at) ? "[%c]" : "%c", *at);
		at += dots >= 2 ? dots - 1 : 0;
	}
	char *text = sqlite3_str_finish(pattern);

	/* If memory ran out, the operand is left off, and the query fails. */
	sqlite3_str_appendf(out, " OR %s GLOB ", column);
	if (text)
		sql_append_text(out, text, -1);
	sqlite3_free(text);
}

/* NAME#ID picks one of several functions that nothing else tells apart. */
static void add_numbered(sqlite3_str *out, const char *name)
{
	const char *hash = strrchr(name, '#');

	if (!hash || !is_number(hash + 1, "0123456789"))
		return;
	sqlite3_str_appendf(out, " OR f.id = %s AND coalesce(f.name = ", hash + 1);
	sql_append_text(out, name, (int)(hash - name));
	sqlite3_str_appendall(out, ", true)");
}

/* NAME (FILE) or NAME (FILE:LINE) picks one of several interpreted functions. */
static void add_placed(sqlite3_str *out, const char *name)
{
	static const char *const labels[] = {
		"f.name || ' (' || f.file || ')'",
		"f.name || ' (' || f.file || ':' || f.address || ')'"
	};

	for (size_t i = 0; strstr(name, " (") && i < PREC_COUNT_OF(labels); i++)
		add_shortened(out, labels[i], name);
}

void filter_function(sqlite3_str *out, const struct scope *scope, const char *name)
{
	const char *plus = strrchr(name, '+');

	if (plus && strncmp(plus, "+0x", 3) == 0 && is_number(plus + 3, "0123456789abcdefABCDEF")) {
		sqlite3_str_appendf(out, "(f.name IS NULL AND coalesce(f.address, 0) = 0x%llx",
				    strtoull(plus + 3, NULL, 16));
		sqlite3_str_appendf(out,
				    " AND f.module_id IN (SELECT id FROM %smodules WHERE name = ",
				    scope->prefix);
		sql_append_text(out, name, (int)(plus - name));
		sqlite3_str_appendall(out, "))");
		return;
	}
	/* The last test lets a C++ function be named without its parameters. */
	sqlite3_str_appendall(out, "(");
	sql_append_text(out, name, -1);
	sqlite3_str_appendall(out, " IN (f.name, f.linkage_name) OR instr(f.name, ");
	sql_append_text(out, name, -1);
	sqlite3_str_appendall(out, " || '(') = 1");
	if (strstr(name, ".."))
		add_shortened(out, "f.name", name);
	if (strstr(name, "..") && name[0] == '_')
		add_shortened(out, "f.linkage_name", name);
	add_numbered(out, name);
	add_placed(out, name);
	sqlite3_str_appendall(out, ")");
}

void filter_module(sqlite3_str *out, const char *name)
{
	sqlite3_str_appendall(out, "m.name = ");
	sql_append_text(out, name, -1);
	if (strstr(name, ".."))
		add_shortened(out, "m.name", name);
}

static void add_modules(struct conjunction *all, const struct cli_words *names, const char *test)
{
	if (names->count == 0)
		return;
	next_condition(all);
	for (size_t i = 0; i < names->count; i++) {
		sqlite3_str_appendall(all->out, i ? " OR " : "(");
		filter_module(all->out, names->at[i]);
	}
	sqlite3_str_appendf(all->out, ") %s", test);
}

static void choose_modules(struct conjunction *all)
{
	add_modules(all, &all->scope->filters.only, "IS TRUE");
	add_modules(all, &all->scope->filters.hide, "IS NOT TRUE");
}

static void add_recording_names(struct conjunction *all, const struct cli_words *names)
{
	if (names->count == 0)
		return;
	next_condition(all);
	for (size_t i = 0; i < names->count; i++) {
		const char *name = names->at[i];

		sqlite3_str_appendall(all->out, i ? " OR " : "(");
		if (is_number(name, "0123456789")) {
			sqlite3_str_appendf(all->out, "r.id = %s", name);
			continue;
		}
		/* The whole path, or its last components. */
		sqlite3_str_appendall(all->out, "substr('/' || r.path, -1 - length(");
		sql_append_text(all->out, name, -1);
		sqlite3_str_appendall(all->out, ")) = '/' || ");
		sql_append_text(all->out, name, -1);
	}
	sqlite3_str_appendall(all->out, ")");
}

static bool same_key(const char *label, const char *other)
{
	return strncmp(label, other, strcspn(label, "=") + 1) == 0;
}

/* Values of one key are alternatives; different keys must all match. */
static void add_labels(struct conjunction *all, const struct cli_words *labels)
{
	for (size_t i = 0; i < labels->count; i++) {
		const char *label = labels->at[i];
		int key_length = (int)strcspn(label, "=");
		size_t first = 0;

		while (!same_key(labels->at[first], label))
			first++;
		if (first < i)
			continue;
		next_condition(all);
		sqlite3_str_appendf(all->out,
				    "r.id IN (SELECT recording_id FROM %slabels WHERE key = ",
				    all->scope->prefix);
		sql_append_text(all->out, label, key_length);
		for (size_t j = i; j < labels->count; j++) {
			if (!same_key(labels->at[j], label))
				continue;
			sqlite3_str_appendall(all->out, j == i ? " AND value IN (" : ", ");
			sql_append_text(all->out, labels->at[j] + key_length + 1, -1);
		}
		sqlite3_str_appendall(all->out, "))");
	}
}

static void append_condition(const struct conjunction *within, const char *row,
			     void (*add)(struct conjunction *all))
{
	struct conjunction all = { .out = within->out, .scope = within->scope, .row = row };

	add(&all);
	if (!all.started)
		sqlite3_str_appendall(all.out, "true");
}

static void choose_recordings(struct conjunction *all)
{
	add_recording_names(all, &all->scope->filters.recordings);
	add_labels(all, &all->scope->filters.labels);
}

static void require_recording(struct conjunction *all)
{
	next_condition(all);
	sqlite3_str_appendf(all->out, "%s.recording_id IN (SELECT r.id FROM %srecordings r WHERE ",
			    all->row, all->scope->prefix);
	append_condition(all, "r", choose_recordings);
	sqlite3_str_appendall(all->out, ")");
}

static void add_recordings(struct conjunction *all)
{
	if (all->scope->filters.recordings.count || all->scope->filters.labels.count)
		require_recording(all);
}

/* The rows of a recording that was deleted stay until the next append. */
static void choose_events(struct conjunction *all)
{
	next_condition(all);
	sqlite3_str_appendall(all->out,
			      all->scope->event_is_exact ? "e.name = " : "e.base_name = ");
	sql_append_text(all->out, all->scope->event, -1);
	require_recording(all);
}

static void add_event(struct conjunction *all)
{
	next_condition(all);
	if (all->scope->only_event_id) {
		sqlite3_str_appendf(all->out, "%s.event_id = %lld", all->row,
				    (long long)all->scope->only_event_id);
		return;
	}
	sqlite3_str_appendf(all->out, "%s.event_id IN (SELECT e.id FROM %sevents e WHERE ",
			    all->row, all->scope->prefix);
	append_condition(all, "e", choose_events);
	sqlite3_str_appendall(all->out, ")");
}

static void add_numbers(struct conjunction *all, const char *column, const struct cli_words *lists)
{
	int64_t first, last;

	if (lists->count == 0)
		return;
	next_condition(all);

	/* Single numbers share one IN, as a long chain of ORs would pass SQLite's depth limit. */
	const char *separator = "";

	sqlite3_str_appendf(all->out, "(%s.%s IN (", all->row, column);
	for (size_t i = 0; i < lists->count; i++) {
		for (const char *list = lists->at[i];
		     *list && parse_next_range(&list, &first, &last);) {
			if (first != last)
				continue;
			sqlite3_str_appendf(all->out, "%s%lld", separator, (long long)first);
			separator = ", ";
		}
	}
	sqlite3_str_appendall(all->out, ")");
	for (size_t i = 0; i < lists->count; i++)
		for (const char *list = lists->at[i];
		     *list && parse_next_range(&list, &first, &last);)
			if (first != last)
				sqlite3_str_appendf(all->out, " OR %s.%s BETWEEN %lld AND %lld",
						    all->row, column, (long long)first,
						    (long long)last);
	sqlite3_str_appendall(all->out, ")");
}

/* A name can hold a comma, so "a,b" matches that name as well as a and b. */
static void add_comms(struct conjunction *all, const struct cli_words *comms)
{
	if (comms->count == 0)
		return;
	next_condition(all);
	sqlite3_str_appendf(all->out, "%s.comm IN (", all->row);
	for (size_t i = 0; i < comms->count; i++) {
		const char *list = comms->at[i];

		sqlite3_str_appendall(all->out, i ? ", " : "");
		sql_append_text(all->out, list, -1);
		for (const char *name = list; *name && strchr(list, ',');) {
			size_t length = strcspn(name, ",");

			sqlite3_str_appendall(all->out, ", ");
			sql_append_text(all->out, name, (int)length);
			name += length + (name[length] == ',');
		}
	}
	sqlite3_str_appendall(all->out, ")");
}

static void append_start(struct conjunction *all)
{
	const struct sample_filters *filters = &all->scope->filters;

	sqlite3_str_appendf(all->out, "(SELECT start_ns%s FROM %srecordings WHERE id = ",
			    has_times_of_day(filters) ? " - " CLOCK_START_SQL : "",
			    all->scope->prefix);
	runs_append_first(all->out, all->scope, all->row, "recording_id");
	sqlite3_str_appendall(all->out, ")");
}

static void add_bound(struct conjunction *all, const char *column, const char *test,
		      struct time_bound bound)
{
	if (!bound.given)
		return;
	next_condition(all);
	sqlite3_str_appendf(all->out, "%s.%s %s %lld + ", all->row, column, test,
			    (long long)bound.ns);
	append_start(all);
}

/* The start of one of several runs is looked up for each row, and so only once. */
static void add_time(struct conjunction *all, const char *column)
{
	const struct sample_filters *filters = &all->scope->filters;

	if (runs_are_one(all->scope) || !filters->from.given || !filters->to.given) {
		add_bound(all, column, ">=", filters->from);
		add_bound(all, column, "<", filters->to);
		return;
	}
	next_condition(all);
	sqlite3_str_appendf(all->out, "%s.%s - ", all->row, column);
	append_start(all);
	sqlite3_str_appendf(all->out, " BETWEEN %lld AND %lld", (long long)filters->from.ns,
			    (long long)filters->to.ns - 1);
}

/* It looks at every frame, kept or not. */
static void add_under(struct conjunction *all)
{
	const struct cli_words *functions = &all->scope->filters.under;
	const struct scope undone = fold_undone(all->scope);
	const char *column =
		all->scope->is_folded && !strcmp(all->row, "o") ? "unfolded_stack_id" : "stack_id";

	if (all->scope->under) {
		next_condition(all);
		sqlite3_str_appendf(all->out, "%s(%s.%s)", all->scope->under, all->row, column);
		return;
	}
	for (size_t i = 0; i < functions->count; i++) {
		const struct template_variable variables[] = {
			{ .name = "function", .function = functions->at[i] },
			{ 0 },
		};

		next_condition(all);
		sqlite3_str_appendf(all->out, "%s.%s IN (\n", all->row, column);
		template_append(all->out, &undone, under_sql, variables);
		sqlite3_str_appendall(all->out, ")");
	}
}

/* One that is known to have lasted longer is slower, whether or not its end was seen. */
static void choose_by_name_and_length(struct conjunction *all)
{
	const struct sample_filters *filters = &all->scope->filters;

	for (size_t i = 0; i < filters->spans.count; i++) {
		if (!i)
			next_condition(all);
		sqlite3_str_appendall(all->out, i ? ", " : "p.name IN (");
		sql_append_text(all->out, filters->spans.at[i], -1);
		sqlite3_str_appendall(all->out, i + 1 == filters->spans.count ? ")" : "");
	}
	if (!filters->slower_ns)
		return;
	next_condition(all);
	sqlite3_str_appendf(
		all->out,
		filters->is_rest
			? "ifnull(p.duration_ns, p.at_least_ns) <= %lld AND p.status IN ('complete', 'tail_call')"
			: "ifnull(p.duration_ns, p.at_least_ns) > %lld",
		(long long)filters->slower_ns);
}

/* @test is IN or NOT IN. With @of_slower it tests the slower spans on either side. */
static void add_within(struct conjunction *all, const char *column, const char *test,
		       bool of_slower)
{
	struct scope scope = *all->scope;

	scope.filters.is_rest &= !of_slower;
	next_condition(all);
	sqlite3_str_appendf(all->out, "%s %s (\n", column, test);
	template_append(all->out, &scope, within_sql, NULL);
	sqlite3_str_appendall(all->out, ")");
}

/* A quick call within a slow one is a part of that. */
static void add_spans(struct conjunction *all)
{
	if (filters_pick_spans(&all->scope->filters))
		add_within(all, path_printf("%s.span_id", all->row).text, "IN", false);
	if (all->scope->filters.is_rest)
		add_within(all, path_printf("%s.span_id", all->row).text, "NOT IN", true);
}

static void add_thread_filters(struct conjunction *all, const char *time_column)
{
	const struct sample_filters *filters = &all->scope->filters;

	add_time(all, time_column);
	add_numbers(all, "pid", &filters->pids);
	add_numbers(all, "tid", &filters->tids);
	add_comms(all, &filters->comms);
}

/* The filters that samples, off-CPU intervals and system calls share; the cheapest come first. */
static void add_row_filters(struct conjunction *all, const char *time_column, bool has_cpu)
{
	if (has_cpu)
		add_numbers(all, "cpu", &all->scope->filters.cpus);
	add_thread_filters(all, time_column);
	add_spans(all);
	add_under(all);
}

static void choose_samples(struct conjunction *all)
{
	if (all->scope->filters.weighing == WEIGHS_WAITS) {
		next_condition(all);
		sqlite3_str_appendall(all->out, "false");
		return;
	}
	add_event(all);
	add_row_filters(all, "time_ns", true);
}

static void choose_any_samples(struct conjunction *all)
{
	add_recordings(all);
	add_row_filters(all, "time_ns", true);
}

static void add_waits(struct conjunction *all, const char *status)
{
	next_condition(all);
	sqlite3_str_appendf(all->out, "o.status %s 'uncertain'", status);
	add_recordings(all);
	add_row_filters(all, "start_ns", true);
}

static void choose_off_cpu(struct conjunction *all)
{
	add_waits(all, "<>");
}

static void choose_uncertain(struct conjunction *all)
{
	add_waits(all, "=");
}

/* @sample_id is the sample that has the row's CPU. */
static void add_call_filters(struct conjunction *all, const char *sample_id)
{
	struct conjunction entry = { .out = all->out, .scope = all->scope, .row = "s" };

	add_recordings(all);
	add_row_filters(all, "start_ns", false);
	if (!all->scope->filters.cpus.count)
		return;
	next_condition(all);
	sqlite3_str_appendall(all->out, "(SELECT ");
	add_numbers(&entry, "cpu", &all->scope->filters.cpus);
	sqlite3_str_appendf(all->out, " FROM samples s WHERE s.id = %s)", sample_id);
}

static void choose_syscalls(struct conjunction *all)
{
	add_call_filters(all, "coalesce(y.sample_id, y.exit_sample_id)");
}

static void choose_locks(struct conjunction *all)
{
	next_condition(all);
	sqlite3_str_appendall(all->out, "l.duration_ns NOT NULL");
	add_call_filters(all, "l.sample_id");
}

static void choose_spans(struct conjunction *all)
{
	choose_by_name_and_length(all);
	add_recordings(all);
	add_thread_filters(all, "start_ns");
}

static void choose_outermost_spans(struct conjunction *all)
{
	choose_spans(all);
	add_within(all, "ifnull(p.parent_id, 0)", "NOT IN", false);
	if (all->scope->filters.is_rest)
		add_within(all, "p.id", "NOT IN", true);
}

/* With --pid, the trees begin at those processes. */
static void choose_roots(struct conjunction *all)
{
	const struct cli_words *pids = &all->scope->filters.pids;

	add_numbers(all, "pid", pids);
	next_condition(all);
	sqlite3_str_appendall(
		all->out, "ifnull(p.parent_id, 0) NOT IN (SELECT id FROM programs p WHERE true");
	add_numbers(all, "pid", pids);
	sqlite3_str_appendall(all->out, ")");
}

static void choose_counts(struct conjunction *all)
{
	if (all->scope->filters.event)
		add_event(all);
	add_recordings(all);
	add_time(all, "time_ns");
	add_numbers(all, "cpu", &all->scope->filters.cpus);
	add_numbers(all, "tid", &all->scope->filters.tids);
}

bool filter_named(sqlite3_str *out, const struct scope *scope, const char *name)
{
	static const struct {
		const char *name, *row;
		void (*add)(struct conjunction *all);
	} conditions[] = {
		{ "samples", "s", choose_samples },
		{ "any_samples", "s", choose_any_samples },
		{ "off_cpu", "o", choose_off_cpu },
		{ "uncertain", "o", choose_uncertain },
		{ "syscalls", "y", choose_syscalls },
		{ "counts", "c", choose_counts },
		{ "events", "e", choose_events },
		{ "recordings", "r", choose_recordings },
		{ "locks", "l", choose_locks },
		{ "spans", "p", choose_spans },
		{ "chosen_spans", "p", choose_by_name_and_length },
		{ "outermost_spans", "p", choose_outermost_spans },
		{ "roots", "p", choose_roots },
		{ "kept_modules", "m", choose_modules },
	};

	for (size_t i = 0; i < PREC_COUNT_OF(conditions); i++) {
		if (strcmp(conditions[i].name, name) == 0) {
			append_condition(&(struct conjunction){ .out = out, .scope = scope },
					 conditions[i].row, conditions[i].add);
			return true;
		}
	}
	return false;
}
