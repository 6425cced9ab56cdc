/* The steps in making a plan, in the order that they are taken. */
#pragma once

#include "recorder/event/catalog.h"
#include "recorder/plan/plan.h"

/* Make the list: the events asked for or the default ones, with their filters and cgroups. */
int plan_choose_events(struct event_plan *plan, struct event_catalog *catalog,
		       struct prec_error *err);

/* Give each event its CPUs, and drop those that are left with none. @wanted gets the target's. */
int plan_assign_cpus(struct event_plan *plan, const struct event_catalog *catalog,
		     struct cpu_map *wanted, struct prec_error *err);

/* Fill in the rest of each attr: the rate, what samples hold, when it starts, the sideband. */
int plan_configure_attrs(struct event_plan *plan, const struct cpu_map *wanted,
			 struct prec_error *err);

/* Fit the stack copies and the wake-ups to the rings that this user is likely to get. */
void plan_choose_sizes(struct event_plan *plan);
