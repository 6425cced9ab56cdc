/* What the user's own queries get beyond a stock SQLite. */
#pragma once

#include "tools/perfq/query/scope.h"

/* Define percentile() and REGEXP, and take a word in double quotes only for a name. */
int sql_functions_register(const struct scope *scope, struct prec_error *err);
