/* Vendors' names of events, through libpfm4, in a build with REC_HAVE_PFM. */
#pragma once

#include "recorder/event/event.h"

/* Set the type, configs and exclusions of @event, or fail in a build without the library. */
int pfm_encode(const char *name, struct event *event, struct prec_error *err);

/* Visit the names of the events of this machine's PMUs. There are none without the library. */
void pfm_each_event(void (*visit)(void *context, const char *name), void *context);
