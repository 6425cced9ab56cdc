#include "tools/perfq/query/weighing.h"

static const char has_parallelism_sql[] =
	"SELECT 1 FROM {db}parallelism p CROSS JOIN {db}samples s ON s.id = p.sample_id"
	" WHERE s.event_id IN (SELECT e.id FROM {db}events e WHERE {events})";
static const char has_waits_sql[] =
	"SELECT 1 FROM {db}off_cpu WHERE recording_id IN (SELECT id FROM {db}recordings r WHERE {recordings})";
static const char has_pace_sql[] =
	"SELECT 1 FROM {db}events e WHERE {events} AND e.ns_per_period NOT NULL";

const char *weighing_label(const struct scope *scope)
{
	return scope->filters.weighing == WEIGHS_WAITS	? "off-CPU"
	       : scope->filters.weighing == WEIGHS_WALL ? "wall"
							: scope->event;
}

static int check_latency(const struct scope *scope, struct prec_error *err)
{
	int found = scope_has_row(scope, has_parallelism_sql, NULL, err);

	if (found)
		return found < 0 ? -1 : 0;
	return prec_fail(
		err, PREC_ERROR_ARGUMENT,
		"%s does not say how many threads ran at each sample of %s; record with rec --latency",
		scope->name, scope->event);
}

/* A program that never waited has its switches watched all the same, which gives parallelism. */
static int check_wall(const struct scope *scope, struct prec_error *err)
{
	int found = scope->event ? scope_has_row(scope, has_pace_sql, NULL, err) : 0;

	if (!found)
		return prec_fail(
			err, PREC_ERROR_ARGUMENT,
			"--wall needs samples of a clock or of cycles, and %s; record with rec --off-cpu",
			scope->filters.event ? "that event is neither" : "there are none");
	if (found > 0 && !(found = scope_has_row(scope, has_waits_sql, NULL, err)))
		found = scope_has_row(scope, has_parallelism_sql, NULL, err);
	if (found)
		return found < 0 ? -1 : 0;
	return prec_fail(err, PREC_ERROR_ARGUMENT,
			 "%s does not say when threads were off the CPU; record with rec --off-cpu",
			 scope->name);
}

int weighing_check(const struct scope *scope, struct prec_error *err)
{
	if (scope->filters.weighing == WEIGHS_WALL)
		return check_wall(scope, err);
	return scope->filters.latency && scope->event ? check_latency(scope, err) : 0;
}
