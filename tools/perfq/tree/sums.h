/*
 * What SQL is slow at, since it has to visit every frame of every stack, done on the call tree.
 * Each leaves something on the scope's connection, under @name, which the scope's templates then
 * use in place of the portable query in reports/parts. --show-sql prints that query, and tests
 * compare the two.
 */
#pragma once

#include "tools/perfq/query/scope.h"

/*
 * For {stack_weights}. Given a @function, it is good only for questions about that. It does nothing
 * without a filter.
 */
int sum_stacks(struct scope *scope, const char *name, const char *function, struct prec_error *err);

/* For {function_weights}. It does nothing where the totals that perf2sql stored will serve. */
int sum_functions(struct scope *scope, const char *name, struct prec_error *err);

/* For {branches}: those of at least @min_percent of the whole. */
int sum_branches(struct scope *scope, const char *name, double min_percent, struct prec_error *err);

/* For {slots}, with the @variables that {slot_step} needs. */
int sum_slots(struct scope *scope, const char *name, const struct template_variable *variables,
	      struct prec_error *err);

/* For {line_hits}, with the @variables that {places} needs. */
int sum_lines(struct scope *scope, const char *name, const struct template_variable *variables,
	      struct prec_error *err);

/* For --under: an SQL function that says whether a stack holds all the functions. */
int mark_under(struct scope *scope, const char *name, struct prec_error *err);
