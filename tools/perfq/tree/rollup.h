/*
 * The two sums that SQL is slow at, done in C: see rollup.c. Each leaves temporary tables on
 * @host's connection, which templates of @scope then read in place of the portable query.
 */
#pragma once

#include "tools/perfq/query/scope.h"

/* For {function_weights}. It does nothing where the totals that perf2sql stored will serve. */
int rollup_functions(struct scope *scope, const struct scope *host, const char *table,
		     struct prec_error *err);

/* For {branches}: those of at least @min_percent of the whole. */
int rollup_branches(struct scope *scope, double min_percent, struct prec_error *err);
