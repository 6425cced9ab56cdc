/* From one event's text to the events that it stands for on a machine. */
#pragma once

#include "recorder/event/catalog.h"
#include "recorder/event/syntax.h"

/*
 * Append them to @list: several for a glob, for a PMU that has instances, and for a hardware
 * event on a hybrid machine. Each has its name, PMU, configs, exclusions and overrides.
 */
int spec_resolve(struct event_catalog *catalog, const struct event_spec *spec,
		 struct event_list *list, struct prec_error *err);

/* The same for a name that libpfm4 knows. */
int resolve_vendor_event(struct event_catalog *catalog, const char *name, struct event_list *list,
			 struct prec_error *err);
