/*
 * A tracer's address filters, from perf's spelling to the kernel's:
 *
 *   filters = filter {[","] filter}
 *   filter  = ("filter" | "start" | "stop" | "tracestop") bound ["/" bound] ["@" FILE]
 *   bound   = NUMBER | "*" | FUNCTION ["#" (NUMBER | "g")]
 *
 * A number after the slash is a size. With a file, addresses are offsets in it.
 */
#pragma once

#include "recorder/event/catalog.h"

/* Append those in @text to the event's filter, and count them in its `address_filters`. */
int address_filters_add(struct event_catalog *catalog, struct event *event, const char *text,
			struct prec_error *err);
