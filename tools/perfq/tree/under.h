/*
 * A quick form of --under. reports/parts/under.sql, which --show-sql prints, visits every frame of
 * every stack and then searches an index for each sample. This takes one pass over the stack nodes,
 * and one load for each sample. Tests compare the two.
 */
#pragma once

#include "tools/perfq/query/scope.h"

/* Define the SQL function @name on @host's connection, which @scope's filters then call. */
int under_register(struct scope *scope, const struct scope *host, const char *name,
		   struct prec_error *err);
