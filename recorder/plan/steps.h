/* The steps in making a plan, in the order that they are taken. */
#pragma once

#include "recorder/event/catalog.h"
#include "recorder/plan/plan.h"

/* Make the list: the events asked for or the default ones, with their filters and cgroups. */
int plan_choose_events(struct event_plan *plan, struct event_catalog *catalog,
		       struct prec_error *err);

/* leaders.c: put the events that need a certain leader into a group that has it. */
int plan_add_leaders(struct event_plan *plan, const struct event_catalog *catalog,
		     struct prec_error *err);

/* own_events.c: append events that the user did not name; the one that samples CPU time. */
int plan_add_defaults(struct event_catalog *catalog, const char *text, struct event_list *list,
		      struct prec_error *err);
int plan_add_cpu_event(struct event_catalog *catalog, struct event_list *list,
		       struct prec_error *err);

/* What an event that plan_add_every_hit() adds is for. */
struct hit_use {
	bool needs_stacks;
	uint64_t begins_spans, ends_spans;
};

/* own_events.c: have each hit of @wanted recorded, in each cgroup, unless it is already. */
int plan_add_every_hit(struct event_plan *plan, const struct event *wanted, struct hit_use use,
		       struct prec_error *err);

/* traces.c: what --trace, --locks, --syscalls and --argv stand for. */
int plan_add_traces(struct event_plan *plan, struct event_catalog *catalog, struct prec_error *err);

/* own_events.c: what --off-cpu stands for; the tracker, the lookouts and the stopwatch. */
int plan_add_off_cpu_events(struct event_plan *plan, struct event_catalog *catalog,
			    struct prec_error *err);
int plan_add_helpers(struct event_plan *plan, struct event_catalog *catalog,
		     struct prec_error *err);

/* Give each event its CPUs, and drop those that are left with none. @wanted gets the target's. */
int plan_assign_cpus(struct event_plan *plan, const struct event_catalog *catalog,
		     struct cpu_map *wanted, struct prec_error *err);

/* Fill in the rest of each attr: the rate, what samples hold, when it starts, the sideband. */
int plan_configure_attrs(struct event_plan *plan, const struct cpu_map *wanted,
			 struct prec_error *err);

/* tracers.c: finish the tracers' attrs, and refuse what cannot go with them or needs one. */
int plan_configure_tracers(struct event_plan *plan, const struct event_catalog *catalog,
			   struct prec_error *err);

/* Fit the stack copies and the wake-ups to the rings that this user is likely to get. */
void plan_choose_sizes(struct event_plan *plan);
