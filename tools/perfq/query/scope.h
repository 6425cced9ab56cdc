/*
 * A scope is a database, open for reading, and the part of it that the filters choose.
 *
 * Queries are templates: SQL in which each {name} stands for a piece that the scope supplies.
 * Values from the command line or a recording enter only as quoted literals.
 *
 *   {samples}        condition on `samples AS s`: the chosen event and every filter
 *   {any_samples}    the same for all events
 *   {off_cpu}        condition on `off_cpu AS o`: every filter but --event, and it is certain
 *   {uncertain}      the same for those that are not
 *   {syscalls}       the same on `syscalls AS y`
 *   {locks}          the same on `lock_waits AS l`
 *   {spans}          the same on `spans AS p`; {outermost_spans} leaves out those within others
 *   {by_span}        whether --span or --slower-than was given
 *   {sample_weight}  what `samples AS s` counts for
 *   {weighed}        after FROM: the chosen samples, and the waits if those are weighed, as `s`,
 *                    and a WHERE. A row has a {weight}, {counts_as} samples, and for a wait
 *                    {preempted} and a {first_depth}.
 *   {counts}         condition on `counts AS c`: the filters that apply to counts
 *   {events}         condition on `events AS e`: the chosen event, in the chosen recordings
 *   {recordings}     condition on `recordings AS r`: --recording and --label
 *   {compared}       the same, and it has what a diff compares
 *   {sample_run}     for `samples AS s`: the id of the recording that begins its run; see runs.h
 *   {off_cpu_run}    the same for `off_cpu AS o`
 *   {span_run}       the same for `spans AS p`
 *   {recording_run}  the same for `recordings AS r`
 *   {sample_start}   the start_ns of {sample_run}; NULL if that was deleted
 *   {kept_modules}   condition on `modules AS m`: --only and --hide
 *   {function_name}  for `functions AS f` and `modules AS m`: the name, or module+0xSTART
 *   {defined_at}     for the same: FILE or FILE:LINE, if it has to tell interpreted namesakes apart
 *   {function_label} the name, followed by any {defined_at} in parentheses
 */
#pragma once

#include <sqlite3.h>

#include "libformat/cli/path.h"
#include "tools/perfq/query/options.h"

/* The sums of tree/sums.h. */
enum stack_sums {
	SUM_NONE,
	SUM_STACKS,
	SUM_FUNCTIONS,
	SUM_BRANCHES,
	SUM_SLOTS,
	SUM_LINES,
};

struct scope {
	sqlite3 *db; /* In one read transaction, so all queries see the same rows. */
	const char *path;
	struct path_text perfq; /* How a command for that database begins. */
	const char *name; /* For people: the path, or the label that picks a side of a diff. */
	struct sample_filters filters;
	char *event;	       /* The chosen event; NULL if none is chosen or none has samples. */
	bool event_is_exact;   /* It is an events.name, and not a base_name. */
	bool event_is_time;    /* Its periods are nanoseconds. */
	int64_t only_event_id; /* If not 0, {samples} has it in place of a search of the events. */
	const char *prefix;    /* Put before table names: "", or the schema it is attached as. */
	bool is_side;	       /* Of a comparison, so messages give its name. */
	bool is_per_call;      /* The sides are spans, and a period is the mean of those. */
	bool borrows_db;       /* Another scope closes it. */
	bool is_folded;	       /* See fold.h. */
	const char *sums;      /* The temporary table that tree/sums.h made, or NULL. */
	enum stack_sums sums_kind;
	const char *under;	       /* The SQL function that it made, or NULL. */
	struct stack_weights *weights; /* What it added up, or NULL; see tree/loader.h. */
	sqlite3_str *notices;	       /* If set, each of notices.h is added to it, as a line. */
	bool is_quiet;		       /* They are not said. */
	char *own_path;		       /* Holds `path` where that was made up. */
	const char **own_labels;       /* Holds the labels of `filters` where a side adds one. */
	struct run_range *runs;	       /* What runs.c found. */
	size_t run_count, run_capacity;
	int64_t start_ns; /* If they are one. */
};

/*
 * Open the input, and check that the recordings, labels, functions and modules that the
 * filters name are there. Call scope_close() whether or not it succeeds; a zeroed scope can be
 * closed too.
 */
int scope_open(struct scope *scope, const struct perfq_options *options, struct prec_error *err);
void scope_close(struct scope *scope);

/*
 * A copy with a connection of its own, for another thread to visit stored rows with. False if it
 * could see other rows than @scope does. Either way close only its `db`.
 */
bool scope_open_twin(const struct scope *scope, struct scope *ret);

/*
 * Open the two sides of a comparison and choose the same event in both. Each operand is a
 * database or a KEY=VALUE label in the input; the defaults are INPUT.old and INPUT, or with
 * --slower-than the other spans and the slower ones.
 */
int scope_open_pair(struct scope *before, struct scope *after, const struct perfq_options *options,
		    struct prec_error *err);

/*
 * Choose the event called @name, by label, base_name or name, in place of any earlier choice.
 * NULL picks the first that has samples; if none has, `event` is NULL and {samples} is false.
 */
int scope_choose_event(struct scope *scope, const char *name, struct prec_error *err);

/* Have @scope read through @host's connection, on which its tables are attached as @name. */
int scope_share(struct scope *scope, const struct scope *host, const char *name,
		struct prec_error *err);

/* A name that one query adds: it stands for `sql`, `text` in quotes, or a condition that picks
 * `function` or `module`. */
struct template_variable {
	const char *name;
	const char *sql;
	const char *function;
	const char *module;
	const char *text;
};

/*
 * Expand @template and prepare it. @variables is NULL, or ends with one that has no name. The
 * caller finalizes @ret, whatever the result.
 */
int scope_prepare(const struct scope *scope, const char *template,
		  const struct template_variable *variables, sqlite3_stmt **ret,
		  struct prec_error *err);

/* The same, and then scope_step(). */
int scope_first_row(const struct scope *scope, const char *template,
		    const struct template_variable *variables, sqlite3_stmt **ret,
		    struct prec_error *err);

/* 1 if the query has a row, 0 if not, -1 on failure. */
int scope_has_row(const struct scope *scope, const char *template,
		  const struct template_variable *variables, struct prec_error *err);

/* 1 if there is a row, 0 at the end, -1 on failure. */
int scope_step(const struct scope *scope, sqlite3_stmt *statement, struct prec_error *err);

typedef int row_visitor(void *context, sqlite3_value **row);

/*
 * Run @statement, which is "SELECT visit(COLUMNS) FROM ...", and so call @take for each row
 * until it fails. Over millions of rows this costs much less than stepping through them.
 */
int scope_visit(const struct scope *scope, sqlite3_stmt *statement, row_visitor *take,
		void *context, struct prec_error *err);

/* scope_prepare(), and then scope_visit(). */
int scope_scan(const struct scope *scope, const char *template,
	       const struct template_variable *variables, row_visitor *take, void *context,
	       struct prec_error *err);

/* Run @statement with integers as its first @count parameters. */
int scope_insert(const struct scope *scope, sqlite3_stmt *statement, const uint64_t *values,
		 size_t count, struct prec_error *err);

/* Set @err from the database's last failure, and return -1. */
int scope_fail(const struct scope *scope, struct prec_error *err);

/* Run statements that give no rows. NULL stands for text that could not be allocated. */
int scope_execute(const struct scope *scope, const char *sql, struct prec_error *err);

/* Fail, giving the nearest names, unless some function is called @name. */
int scope_check_function(const struct scope *scope, const char *name, struct prec_error *err);
