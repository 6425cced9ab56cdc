/*
 * The shape of an event in perf's syntax, before any name in it is looked up:
 *
 *   list  = item {"," item}
 *   item  = event | [NAME] "{" event {"," event} "}" [":" MODIFIERS]
 *   event = HEAD [":" MODIFIERS] | HEAD "/" TERMS "/" [[":"] MODIFIERS]
 *
 * Groups do not nest.
 */
#pragma once

#include <limits.h>

#include "recorder/event/event.h"

#define SPEC_TERMS_BYTES 2048
#define SPEC_MODIFIERS_BYTES 24

struct event_spec {
	enum spec_kind {
		SPEC_NAME,	 /* An event or a PMU. */
		SPEC_TRACEPOINT, /* `head` is the system, and `detail` the name. */
		SPEC_BREAKPOINT, /* ADDRESS[/LENGTH], and the access. */
		SPEC_UPROBE,	 /* The path, and the place in it. */
		SPEC_KPROBE,	 /* Only `detail`: the place. */
	} kind;
	bool on_return;
	char head[PATH_MAX];
	char detail[1024];
	char file[PATH_MAX]; /* Of a static probe, after an @. */
	bool has_terms;
	char terms[SPEC_TERMS_BYTES];
	char modifiers[SPEC_MODIFIERS_BYTES];

	/* As typed: all of it, and from the terms or modifiers on. */
	const char *text, *suffix;
	int length, suffix_length;
};

/* Read one event at *@at, and step past it. After a failure *@at is at the fault. */
int spec_scan(const char **at, struct event_spec *spec, struct prec_error *err);

/* Read modifiers, which must be there, in the same way. */
int spec_scan_modifiers(const char **at, char modifiers[SPEC_MODIFIERS_BYTES],
			struct prec_error *err);

/* "name=value", or just "name". */
struct event_term {
	char name[NAME_MAX + 1];
	char value[NAME_MAX + 1];
	bool has_value;
};

/* Read the term at *@at and step past it. Returns 1, or 0 if there are no more, or -1. */
int term_next(const char **at, struct event_term *term, struct prec_error *err);

/* Apply modifiers, on top of any that the event has. */
int event_modify(struct event *event, const char *modifiers, struct prec_error *err);
