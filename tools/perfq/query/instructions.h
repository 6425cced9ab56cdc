/* Completes `instructions` from the code of the functions that perf2sql did not list. */
#pragma once

#include "tools/perfq/query/scope.h"

/*
 * Put a temporary view in its place, which also has the functions for which @condition holds on
 * `function_code AS c`. That is a template, with @variables.
 */
int instructions_complete(const struct scope *scope, const char *condition,
			  const struct template_variable *variables, struct prec_error *err);
