/*
 * The line that tells how many of the stacks in view are not whole, why, and what to do about it.
 * --under is left out of that view: it misses the very stacks that end too early.
 */
#pragma once

#include "tools/perfq/query/scope.h"

/*
 * For the scope's chosen event, or its time off the CPU. Sets *@ret to text to sqlite3_free(), or
 * to NULL if they are too few to matter.
 */
int broken_stacks_describe(const struct scope *scope, char **ret, struct prec_error *err);
