/* Parsing a list of events and groups, as -e takes it. */
#pragma once

#include "recorder/event/catalog.h"

/* Append the events to @list. An error shows the text, and points at the fault. */
int events_parse(struct event_catalog *catalog, const char *text, struct event_list *list,
		 struct prec_error *err);

/* The same for --pfm-events, whose names libpfm4 reads. */
int vendor_events_parse(struct event_catalog *catalog, const char *text, struct event_list *list,
			struct prec_error *err);

/*
 * Append @members to @list as a group, called @name unless that is NULL. A group cannot span two
 * kinds of core or two instances of a PMU, so it becomes one group for each.
 */
int events_add_group(const struct event_catalog *catalog, const struct event_list *members,
		     const char *name, struct event_list *list, struct prec_error *err);
