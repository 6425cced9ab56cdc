/* Finding the places in a program at which a probe is set. */
#pragma once

#include "recorder/event/catalog.h"
#include "recorder/probe/functions.h"

/* As functions_find(), but it fails if there is none, or one that only chooses another. */
int uprobe_find_functions(struct elf_file *file, struct function_search *search,
			  struct prec_error *err);

/*
 * For the file `event->probe`: add the offset of the function @name, unless that is empty, to the
 * attr's config2. With @on_return, put the exits of the function there in its place.
 */
int uprobe_locate(struct event *event, const char *name, bool on_return, struct prec_error *err);

/* Make @event a probe in @path that is to be defined as the tracepoint @name. It has no places. */
int uprobe_make_tracepoint(struct event *event, const char *path, const char *name,
			   struct prec_error *err);

/* Append the event that traces the calls of @what, which is BINARY:FUNC or FUNC. */
int uprobe_trace_calls(struct event_catalog *catalog, const char *what, struct event_list *list,
		       struct prec_error *err);

/* Fail if the tracepoint @event is someone's return probe in a program that it is apt to kill. */
int uprobe_check_defined(const struct event_catalog *catalog, const struct event *event,
			 struct prec_error *err);
