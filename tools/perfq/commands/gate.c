/*
 * Only wholes are judged. What one function gains and another loses may be the same work under a
 * new name, and samples cannot tell that from a regression beside an improvement.
 */
#include "tools/perfq/commands/gate.h"

#include <math.h>

#include "libformat/cli/message.h"
#include "tools/perfq/render/cell.h"

#include "tools/perfq/reports/diff_flaw.sql.inc"
#include "tools/perfq/reports/diff_runs.sql.inc"

enum {
	RUN_SAMPLES,
	RUN_PERIOD,
	RUN_DURATION,
	RUN_BLOCKED,
};

static const char user_only_sql[] =
	"SELECT 1 FROM {db}problems p JOIN {db}recordings r ON r.id = p.recording_id"
	" WHERE {compared} AND p.kind = 'user_only'";

int side_runs_load(struct side_runs *side, bool for_gate, struct prec_error *err)
{
	const struct scope *scope = side->scope;
	bool with_waits = for_gate && !scope->filters.waits;
	const struct template_variable variables[] = {
		{ "with_waits", .sql = with_waits ? "true" : "false" }, { 0 }
	};
	sqlite3_stmt *run;
	int more = scope_first_row(scope, diff_runs_sql, variables, &run, err);

	for (; more > 0; more = scope_step(scope, run, err)) {
		spread_add(&side->weight, sqlite3_column_double(run, RUN_PERIOD),
			   scope->filters.waits ? 0 : sqlite3_column_double(run, RUN_SAMPLES));
		spread_add(&side->duration, sqlite3_column_double(run, RUN_DURATION), 0);
		if (with_waits && sqlite3_column_type(run, RUN_BLOCKED) != SQLITE_NULL)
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
	bool is_time = side->scope->event_is_time;
	char number[NUMBER_BYTES];

	sqlite3_str_appendall(out, number_format(number, STYLE_PERIOD, weight->mean, is_time));
	if (weight->runs > 1)
		sqlite3_str_appendf(out, " +- %s",
				    number_format(number, STYLE_PERIOD,
						  sqrt(weight->squares / (weight->runs - 1)),
						  is_time));
	sqlite3_str_appendf(out, " in %s", side->scope->name);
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

	sqlite3_str_appendf(out, "%s: ", after->scope->event);
	put_side(out, before, verdict.test);
	sqlite3_str_appendall(out, ", ");
	put_side(out, after, verdict.test);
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

static int check_modes(const struct scope *before, const struct scope *after,
		       struct prec_error *err)
{
	int was = scope_has_row(before, user_only_sql, NULL, err);
	int is = was < 0 ? -1 : scope_has_row(after, user_only_sql, NULL, err);

	if (is < 0 || was == is || after->filters.waits)
		return is < 0 ? -1 : 0;
	return prec_fail(err, PREC_ERROR_ARGUMENT,
			 "cannot judge %s against %s, since only one has the kernel's share",
			 (was ? before : after)->name, (was ? after : before)->name);
}

/* A thread that is idle for longer in a run of the same length, or a new one, has cost nothing. */
static int check_waits(const struct side_runs *before, const struct side_runs *after,
		       double allowed, struct prec_error *err)
{
	if (before->blocked.runs < before->weight.runs ||
	    after->blocked.runs < after->weight.runs) {
		if (before->blocked.runs > 0 || after->blocked.runs > 0)
			say("waits are not compared, since only some of the runs recorded them");
		return 0;
	}
	double ns = fmin(growth(&before->blocked, &after->blocked),
			 growth(&before->duration, &after->duration));

	if (100 * ns <= allowed * before->duration.mean ||
	    !spread_compare(&before->blocked, &after->blocked).is_real ||
	    !spread_compare(&before->duration, &after->duration).is_real)
		return 0;
	prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
		       "waiting made a run %.1f%% longer, which is above --fail-above %g",
		       100 * ns / before->duration.mean, allowed);
	return advise(err, "add --off-cpu to see where");
}

int gate_check(const struct side_runs *before, const struct side_runs *after, double allowed,
	       const char *culprit, struct prec_error *err)
{
	double change = growth(&before->weight, &after->weight);

	if (check_whole(before->scope, err) || check_whole(after->scope, err) ||
	    check_modes(before->scope, after->scope, err))
		return -1;
	if (100 * change <= allowed * before->weight.mean ||
	    !spread_compare(&before->weight, &after->weight).is_real)
		return check_waits(before, after, allowed, err);
	return prec_fail(err, PREC_ERROR_ARGUMENT,
			 "%s grew by %.1f%%, which is above --fail-above %g%s%s",
			 after->scope->event, 100 * change / before->weight.mean, allowed,
			 culprit ? "; most of all in " : "", culprit ? culprit : "");
}
