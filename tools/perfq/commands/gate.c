/*
 * Only wholes are judged. What one function gains and another loses may be the same work under a
 * new name, and samples cannot tell that from a regression beside an improvement.
 */
#include "tools/perfq/commands/gate.h"

#include <math.h>
#include <string.h>

#include "libformat/cli/message.h"
#include "tools/perfq/query/runs.h"
#include "tools/perfq/query/weighing.h"
#include "tools/perfq/render/cell.h"

#include "tools/perfq/reports/diff_flaw.sql.inc"
#include "tools/perfq/reports/diff_runs.sql.inc"
#include "tools/perfq/reports/diff_traits.sql.inc"

/* Equal runs wait for less than this longer, by the scheduler's whim. */
#define LEAST_WAIT_NS 10e6

enum {
	RUN_SAMPLES,
	RUN_PERIOD,
	RUN_DURATION,
	RUN_BLOCKED,
	RUN_PREEMPTED,
};

/* The first run's, with its path and side. */
struct trait {
	char *path, *text;
};

/* All of a side's calls count as one run, which weighs their mean. */
static int load_calls(struct side_runs *side, int64_t calls, struct prec_error *err)
{
	sqlite3_stmt *row;
	int found = scope_first_row(
		side->scope,
		"WITH {recording_weights} SELECT total(samples), total(period) FROM recording_weights",
		NULL, &row, err);

	side->calls = calls;
	if (found > 0 && calls)
		spread_add(&side->weight, sqlite3_column_double(row, RUN_PERIOD) / (double)calls,
			   sqlite3_column_double(row, RUN_SAMPLES));
	sqlite3_finalize(row);
	return found < 0 ? -1 : 0;
}

int side_runs_load(struct side_runs *side, bool for_gate, struct prec_error *err)
{
	struct scope scope = *side->scope;
	bool with_waits = for_gate && !scope.filters.weighing;
	const struct template_variable variables[] = {
		{ "with_waits", .sql = with_waits ? "true" : "false" }, { 0 }
	};
	sqlite3_stmt *run;
	int64_t runs;

	if (runs_count(&scope, &runs, err))
		return -1;
	if (scope.is_per_call)
		return load_calls(side, runs, err);
	if (runs > 1)
		scope.sums = NULL;
	int more = scope_first_row(&scope, diff_runs_sql, variables, &run, err);

	for (; more > 0; more = scope_step(&scope, run, err)) {
		spread_add(&side->weight, sqlite3_column_double(run, RUN_PERIOD),
			   sqlite3_column_double(run, RUN_SAMPLES));
		spread_add(&side->duration, sqlite3_column_double(run, RUN_DURATION), 0);
		spread_add(&side->preempted, sqlite3_column_double(run, RUN_PREEMPTED), 0);
		if (sqlite3_column_type(run, RUN_BLOCKED) != SQLITE_NULL)
			spread_add(&side->blocked, sqlite3_column_double(run, RUN_BLOCKED), 0);
	}
	sqlite3_finalize(run);
	return more;
}

static double growth(const struct spread *before, const struct spread *after)
{
	return after->mean - before->mean;
}

static void put_side(sqlite3_str *out, const struct side_runs *side, bool with_runs)
{
	const struct spread *weight = &side->weight;
	bool is_time = weighing_is_time(side->scope);
	char number[NUMBER_BYTES];

	sqlite3_str_appendall(out, number_format(number, STYLE_PERIOD, weight->mean, is_time));
	if (weight->runs > 1)
		sqlite3_str_appendf(out, " +- %s",
				    number_format(number, STYLE_PERIOD,
						  sqrt(weight->squares / (weight->runs - 1)),
						  is_time));
	sqlite3_str_appendf(out, " in %s%s", side->calls ? "each of " : "", side->scope->name);
	if (side->calls)
		sqlite3_str_appendf(out, " (%,lld)", (long long)side->calls);
	if (with_runs)
		sqlite3_str_appendf(out, " (%.0f run%s)", weight->runs,
				    weight->runs > 1 ? "s" : "");
}

char *gate_heading(const struct side_runs *before, const struct side_runs *after)
{
	struct verdict verdict = spread_compare(&before->weight, &after->weight);
	double percent = 100 * growth(&before->weight, &after->weight) / before->weight.mean;
	sqlite3_str *out = sqlite3_str_new(NULL);
	char change[NUMBER_BYTES];

	sqlite3_str_appendf(out, "%s: ", weighing_label(after->scope));
	put_side(out, before, verdict.test);
	sqlite3_str_appendall(out, ", ");
	put_side(out, after, verdict.test);
	if (before->calls)
		return sqlite3_str_finish(out);
	sqlite3_str_appendf(out, ": %s%s",
			    number_format(change, STYLE_PERCENT_CHANGE, percent, false),
			    verdict.is_real ? "" : ", within noise");
	if (verdict.test)
		sqlite3_str_appendf(out, " (%s, p %c %.3f)", verdict.test,
				    verdict.chance < 0.001 ? '<' : '=',
				    fmax(verdict.chance, 0.001));
	return sqlite3_str_finish(out);
}

static int check_whole(const struct scope *scope, struct prec_error *err)
{
	sqlite3_stmt *flaw;
	int found = scope_first_row(scope, diff_flaw_sql, NULL, &flaw, err);

	if (found > 0)
		found = prec_fail(err, PREC_ERROR_ARGUMENT, "cannot judge %s, since %s %s",
				  scope->name, sqlite3_column_text(flaw, 0),
				  sqlite3_column_text(flaw, 1));
	sqlite3_finalize(flaw);
	return found;
}

static int check_traits(const struct scope *scope, struct trait traits[2], struct prec_error *err)
{
	sqlite3_stmt *row;
	int more = scope_first_row(scope, diff_traits_sql, NULL, &row, err);

	for (; more > 0; more = scope_step(scope, row, err)) {
		struct trait *first = &traits[sqlite3_column_int(row, 0)];
		const char *text = (const char *)sqlite3_column_text(row, 2);

		if (!first->text)
			*first = (struct trait){ sqlite3_mprintf("%s in %s",
								 sqlite3_column_text(row, 1),
								 scope->name),
						 sqlite3_mprintf("%s", text) };
		if (!text || !first->path || !first->text)
			more = prec_fail_memory(err);
		else if (strcmp(text, first->text) != 0)
			more = prec_fail(err, PREC_ERROR_ARGUMENT,
					 "cannot judge %s, since %s %s, and %s %s", scope->name,
					 sqlite3_column_text(row, 1), text, first->path,
					 first->text);
		if (more < 0)
			break;
	}
	sqlite3_finalize(row);
	return more;
}

static int check_alike(const struct scope *before, const struct scope *after,
		       struct prec_error *err)
{
	struct trait traits[2] = { 0 };
	bool failed = check_traits(before, traits, err) || check_traits(after, traits, err);

	for (size_t i = 0; i < PREC_COUNT_OF(traits); i++) {
		sqlite3_free(traits[i].path);
		sqlite3_free(traits[i].text);
	}
	return failed ? -1 : 0;
}

/* A regression that makes runs vary widely must not excuse itself, if it has hit them all. */
static bool has_grown(const struct spread *before, const struct spread *after, double allowed)
{
	return spread_compare(before, after).is_real ||
	       (before->runs > 1 && after->runs > 1 &&
		100 * (after->least - before->most) > allowed * before->mean);
}

int gate_check(const struct side_runs *before, const struct side_runs *after, double allowed,
	       const char *culprit, struct prec_error *err)
{
	double change = growth(&before->weight, &after->weight);
	double percent = 100 * change / before->weight.mean;

	if (check_whole(before->scope, err) || check_whole(after->scope, err) ||
	    check_alike(before->scope, after->scope, err))
		return -1;
	if (100 * change <= allowed * before->weight.mean ||
	    (after->scope->filters.weighing == WEIGHS_WAITS && change < LEAST_WAIT_NS))
		return 0;
	if (!has_grown(&before->weight, &after->weight, allowed)) {
		say("%s grew by %.1f%%, which passes as noise; record more runs, or longer ones",
		    weighing_label(after->scope), percent);
		return 0;
	}
	return prec_fail(err, PREC_ERROR_ARGUMENT,
			 "%s grew by %.1f%%, which is above --fail-above %g%s%s",
			 weighing_label(after->scope), percent, allowed,
			 culprit ? "; most of all in " : "", culprit ? culprit : "");
}

/*
 * Waits are summed over threads, and one that is idle for longer in a run of the same length has
 * cost nothing. So it is the length that counts, as far as blocking explains it or a busy machine
 * does not.
 */
int gate_check_length(const struct side_runs *before, const struct side_runs *after, double allowed,
		      struct prec_error *err)
{
	if (before->blocked.runs < before->weight.runs ||
	    after->blocked.runs < after->weight.runs) {
		if (before->blocked.runs > 0 || after->blocked.runs > 0)
			say("waits are not compared, since only some of the runs recorded them");
		return 0;
	}
	double longer = growth(&before->duration, &after->duration);
	double ns = fmin(longer, fmax(growth(&before->blocked, &after->blocked),
				      longer - growth(&before->preempted, &after->preempted)));

	if (100 * ns <= allowed * before->duration.mean || ns < LEAST_WAIT_NS ||
	    !has_grown(&before->duration, &after->duration, allowed))
		return 0;
	prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
		       "with its waits, a run took %.1f%% longer, which is above --fail-above %g",
		       100 * ns / before->duration.mean, allowed);
	return advise(err, "add --off-cpu --by total to see where it waits");
}
