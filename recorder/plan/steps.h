/* The steps in making a plan, in the order that they are taken. */
#pragma once

#include "recorder/event/catalog.h"
#include "recorder/plan/plan.h"

/* Make the list: the events asked for or the default ones, with their filters and cgroups. */
int plan_choose_events(struct plan *plan, struct catalog *catalog, struct prec_error *err);

/* Give each event its CPUs, and drop those that are left with none. @wanted gets the target's. */
int plan_assign_cpus(struct plan *plan, const struct catalog *catalog, struct cpu_map *wanted,
		     struct prec_error *err);

/* Fill in the rest of each attr: the rate, what samples hold, when it starts, the sideband. */
int plan_configure_attrs(struct plan *plan, const struct cpu_map *wanted, struct prec_error *err);
