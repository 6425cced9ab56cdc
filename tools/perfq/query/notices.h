/* What a report says on standard error about how far its figures go. */
#pragma once

#include "tools/perfq/query/scope.h"

/* Say the text that @template gives, if it gives any. @function is for {function}, or NULL. */
int notice(const struct scope *scope, const char *template, const char *function,
	   struct prec_error *err);

/* Give notice if any chosen recording is not whole. */
int notice_incomplete(const struct scope *scope, struct prec_error *err);

/* The waits that are left out as uncertain. */
int notice_uncertain_waits(const struct scope *scope, struct prec_error *err);

/* If waits are weighed: the same, and whether they lack stacks. */
int notice_waits(const struct scope *scope, struct prec_error *err);
