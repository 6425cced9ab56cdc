/*
 * Weighs stacks by their status. A whole event costs a few rows of `stack_statuses`. Anything else
 * costs a scan of `stacks`, and one of the samples unless the scope has their weights already.
 */
#include "tools/perfq/tree/broken.h"

#include "tools/perfq/query/filters.h"
#include "tools/perfq/tree/loader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/perfq/reports/broken_stacks.sql.inc"

/* A sample without user registers has no user stack, and NULL says nothing either way. */
#define IS_BROKEN "status NOT IN ('complete', 'no_registers')"

enum {
	MATERIAL_PERCENT = 1,
	FEW_SAMPLES = 10, /* Fewer matter only if they are half of the weight. */
	MOST_STATUSES = 32,
	STATUS_BYTES = 32,
};

/* Status 0 stands for all that are not broken. */
struct census {
	const struct scope *scope;
	struct prec_error *err;
	char names[MOST_STATUSES][STATUS_BYTES];
	struct sample_weight weights[MOST_STATUSES];
	size_t count;
	uint64_t whole; /* The period of all, broken or not. */
	const struct stack_weights *by_stack;
};

/* Only an edited database has too many statuses, and they share the last number. */
static uint8_t number_of(struct census *census, sqlite3_value *status)
{
	const char *name = (const char *)sqlite3_value_text(status);
	size_t i = 1;

	if (!name)
		return 0;
	while (i < census->count && strncmp(census->names[i], name, STATUS_BYTES - 1) != 0)
		i++;
	if (i == census->count && i < MOST_STATUSES)
		snprintf(census->names[census->count++], STATUS_BYTES, "%s", name);
	return MIN(i, MOST_STATUSES - 1);
}

static int take_total(void *context, sqlite3_value **row)
{
	struct census *census = context;
	struct sample_weight total = { sqlite3_value_int64(row[1]), sqlite3_value_int64(row[2]) };

	weight_add(&census->weights[number_of(census, row[0])], total);
	census->whole += total.period;
	return 0;
}

static int take_stack(void *context, sqlite3_value **row)
{
	struct census *census = context;
	uint64_t id = sqlite3_value_int64(row[0]);

	if (id < census->by_stack->count)
		weight_add(&census->weights[number_of(census, row[1])], census->by_stack->at[id]);
	return 0;
}

static int count_stored(struct census *census)
{
	return scope_scan(census->scope,
			  "SELECT visit(CASE WHEN " IS_BROKEN " THEN status END, samples,"
			  " coalesce(period, samples)) FROM {db}stack_statuses"
			  " WHERE event_id IN (SELECT e.id FROM {db}events e WHERE {events})",
			  NULL, take_total, census, census->err);
}

static int count_weighed(struct census *census, const struct stack_weights *by_stack)
{
	census->by_stack = by_stack;
	for (uint32_t id = 0; id < by_stack->count; id++)
		census->whole += by_stack->at[id].period;
	return scope_scan(census->scope,
			  "SELECT visit(id, status) FROM {db}stacks WHERE " IS_BROKEN, NULL,
			  take_stack, census, census->err);
}

static int count_samples(struct census *census)
{
	int result = scope_has_row(census->scope, "SELECT 1 FROM {db}stacks WHERE " IS_BROKEN, NULL,
				   census->err);

	if (result <= 0)
		return result;
	struct stack_weights *by_stack = stack_weights_scan(census->scope, census->err);

	result = by_stack ? count_weighed(census, by_stack) : -1;
	prec_large_free(by_stack);
	return result;
}

/* Recordings that were converted into version 1 have no stored totals. */
static int take_census(struct census *census)
{
	int scans = filters_pick_samples(&census->scope->filters);

	if (!scans)
		scans = scope_has_row(census->scope,
				      "SELECT 1 FROM {db}events e WHERE {events} AND e.samples > 0"
				      " AND e.id NOT IN (SELECT event_id FROM {db}stack_statuses)",
				      NULL, census->err);
	if (scans < 0)
		return -1;
	if (!scans)
		return count_stored(census);
	return census->scope->weights ? count_weighed(census, census->scope->weights)
				      : count_samples(census);
}

static int describe(const struct scope *scope, double percent, const char *status, char **ret,
		    struct prec_error *err)
{
	sqlite3_stmt *cause;
	int found = scope_prepare(scope, broken_stacks_sql, NULL, &cause, err);

	if (!found) {
		sqlite3_bind_text(cause, 1, status, -1, SQLITE_STATIC);
		found = scope_step(scope, cause, err);
	}
	if (found > 0) {
		*ret = sqlite3_mprintf("%.1f%% of stacks%s%s are not whole: %s", percent,
				       scope->is_side ? " in " : "",
				       scope->is_side ? scope->name : "",
				       sqlite3_column_text(cause, 0));
		found = *ret ? 0 : prec_fail_memory(err);
	}
	sqlite3_finalize(cause);
	return found;
}

int broken_stacks_describe(const struct scope *scope, char **ret, struct prec_error *err)
{
	struct scope view = *scope;
	struct census census = { .scope = &view, .err = err, .count = 1 };
	struct sample_weight broken = { 0 };
	size_t worst = 1;

	*ret = NULL;
	if (view.filters.under.count || view.filters.weighing & WEIGHS_WAITS)
		view.weights = NULL;
	view.under = NULL;
	view.filters.under.count = 0;
	if (take_census(&census))
		return -1;
	for (size_t i = 1; i < census.count; i++) {
		weight_add(&broken, census.weights[i]);
		if (census.weights[i].period > census.weights[worst].period)
			worst = i;
	}
	if (!broken.period || !census.whole)
		return 0;
	double percent = 100 * (double)broken.period / (double)census.whole;

	if (percent < (broken.samples < FEW_SAMPLES ? 50 : MATERIAL_PERCENT))
		return 0;
	return describe(scope, percent, census.names[worst], ret, err);
}
