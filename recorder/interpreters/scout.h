/*
 * A thread that looks for interpreters in the files that are mapped, since a file can be slow to
 * read. At the first it loads the walker, and it tells that where each process has its own.
 */
#pragma once

#include "libformat/record/sideband.h"
#include "recorder/interpreters/walker.h"
#include "recorder/plan/plan.h"

struct interpreter_scout;

/* @triggers has a bit for each. With a @refusal, nothing is loaded, and the user is told why. */
int scout_create(unsigned triggers, const struct prec_error *refusal,
		 struct interpreter_scout **ret, struct prec_error *err);
void scout_destroy(struct interpreter_scout *scout);

/* It is readable when there is a walker or a notice. */
int scout_descriptor(const struct interpreter_scout *scout);

/* Have it look at a mapping of code. */
int scout_ask(struct interpreter_scout *scout, const struct prec_sideband *mapping,
	      struct prec_error *err);

/* Have it load the walker now. */
int scout_prepare(struct interpreter_scout *scout, struct prec_error *err);

/* Wait until it has done all that, or has taken too long. */
void scout_await(struct interpreter_scout *scout);

/* Move its notices to @plan. *@ret is NULL until the walker is loaded. */
int scout_report(struct interpreter_scout *scout, struct event_plan *plan,
		 struct frame_walker **ret, struct prec_error *err);
