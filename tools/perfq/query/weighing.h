/* Which rows a scope weighs, and by what: an event's samples, waits, or both as wall time. */
#pragma once

#include "tools/perfq/query/scope.h"

/* What reports call that; NULL if there are no samples to weigh. */
const char *weighing_label(const struct scope *scope);

static inline bool weighing_is_time(const struct scope *scope)
{
	return scope->event_is_time || scope->filters.weighing;
}

/* Call it once the event is chosen. Fails if the recordings lack what the options weigh by. */
int weighing_check(const struct scope *scope, struct prec_error *err);
