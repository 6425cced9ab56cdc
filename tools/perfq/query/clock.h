/* Times of day in --time. */
#pragma once

#include "tools/perfq/query/scope.h"

/* [YYYY-MM-DD{T| }]HH:MM[:SS[.FRACTION]][Z] */
bool clock_parse(const char *text, struct time_bound *ret);

/*
 * Settle the day of the scope's bounds. Where its recordings are one run, they then become times
 * since the start of that; otherwise `ns` stays a time since 1970.
 */
int clock_resolve(struct scope *scope, struct prec_error *err);

/* For `recordings`: when one began, in nanoseconds since 1970. */
#define CLOCK_START_SQL \
	"(strftime('%s', substr(started_at, 1, 19)) * 1000 + substr(started_at, 21, 3)) * 1000000"
