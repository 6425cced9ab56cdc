/* What the terms between an event's slashes mean. */
#pragma once

#include "recorder/event/catalog.h"

/*
 * Apply @terms to @event. With a @pmu they may also be terms of its format or name one of its
 * events, whose own terms the others then override. @hybrid: the machine has several core PMUs.
 */
int event_apply_terms(struct event *event, const struct pmu *pmu, bool hybrid, const char *terms,
		      struct prec_error *err);
