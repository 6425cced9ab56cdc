/* Walking all the names of events, for --list and for hints. */
#pragma once

#include "recorder/event/catalog.h"

/* The names of the events that rec measures itself, by enum tool_event. The first is NULL. */
extern const char *const tool_event_names[TOOL_SYSTEM_TIME + 1];

/* Fail for an event that does not exist, with the nearest that does. Returns -1. */
int catalog_fail_unknown(struct event_catalog *catalog, const char *name, struct prec_error *err);

/* For --list: print the events that this machine has. */
int events_print_list(const struct rec_options *options, struct prec_error *err);
