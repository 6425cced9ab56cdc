/* Which events a run has: -e and the options that amend it, and the defaults. */
#include <stdlib.h>
#include <unistd.h>

#include "libformat/cli/values.h"
#include "recorder/event/address_filters.h"
#include "recorder/event/parse.h"
#include "recorder/plan/steps.h"
#include "recorder/system/cgroup.h"

/* What `perf stat` counts after its clock, and what each -d adds. */
static const char *const counted_by_default[] = {
	"context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses",
	"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
	"L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
	"L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

struct chooser {
	const struct rec_options *options;
	struct event_catalog *catalog;
	struct event_list *list;
	size_t last_added;	     /* The first event of the latest -e. */
	size_t without_cgroup;	     /* The first event that no -G has followed. */
	const char *leading_cgroups; /* A -G that came before its events. */
};

static int add_defaults(struct chooser *chooser, const char *text, struct prec_error *err)
{
	return plan_add_defaults(chooser->catalog, text, chooser->list, err);
}

static int add_default_events(struct chooser *chooser, struct prec_error *err)
{
	const struct rec_options *options = chooser->options;
	bool named_none = !chooser->list->count;

	if (!options->stat)
		return named_none ? plan_add_cpu_event(chooser->catalog, chooser->list, err) : 0;
	if (named_none &&
	    add_defaults(chooser, options_target_is_tasks(options) ? "task-clock" : "cpu-clock",
			 err))
		return -1;
	for (size_t i = named_none ? 0 : 1;
	     i <= options->detail && i < PREC_COUNT_OF(counted_by_default); i++) {
		if (add_defaults(chooser, counted_by_default[i], err))
			return -1;
	}
	return 0;
}

static int add_field_filter(struct event *event, const char *filter, struct prec_error *err)
{
	if (event->filter)
		return event_set_text(&event->filter, err, "(%s) && (%s)", event->filter, filter);
	return event_set_text(&event->filter, err, "%s", filter);
}

/* A NULL @filter is --exclude-perf. */
static int add_filter(struct chooser *chooser, const char *filter, struct prec_error *err)
{
	const char *option = filter ? "--filter" : "--exclude-perf";
	const char *takers = filter ? "tracepoints and hardware traces" : "tracepoints";
	char not_own[64];

	snprintf(not_own, sizeof(not_own), "common_pid != %d", (int)getpid());
	if (!chooser->list->count)
		return refuse(err, "%s must follow the -e of the %s that it is for", option,
			      takers);
	for (size_t i = chooser->last_added; i < chooser->list->count; i++) {
		struct event *event = &chooser->list->items[i];

		if (event->attr.type != PERF_TYPE_TRACEPOINT && !(event->is_tracer && filter)) {
			(void)refuse(err, "%s is for %s, and %s is not one", option, takers,
				     event->name);
			return advise(err,
				      "give that event an -e of its own; rec has no BPF filters");
		}
		event->excludes_recorder |= !filter;
		if (event->is_tracer ? address_filters_add(chooser->catalog, event, filter, err)
				     : add_field_filter(event, filter ? filter : not_own, err))
			return -1;
	}
	return 0;
}

/* One name is for all the events since the last -G; several are for one each. */
static int assign_cgroups(struct chooser *chooser, const char *names, struct prec_error *err)
{
	bool one_for_all = !strchr(names, ',');
	const char *rest = names;
	char name[PATH_MAX];

	for (size_t i = chooser->without_cgroup; rest && i < chooser->list->count; i++) {
		if (parse_next_item(&rest, name, sizeof(name), err) ||
		    (*name && event_set_text(&chooser->list->items[i].cgroup, err, "%s", name)))
			return -1;
		if (one_for_all)
			rest = names;
	}
	if (rest && !one_for_all) {
		(void)refuse(err, "-G %s names more cgroups than there are events", names);
		return advise(err,
			      "repeat the event for each, or with --stat use --for-each-cgroup");
	}
	chooser->without_cgroup = chooser->list->count;
	return 0;
}

static int take_option(struct chooser *chooser, const struct event_option *option,
		       struct prec_error *err)
{
	switch (option->kind) {
	case EVENT_OPTION_EVENTS:
		chooser->last_added = chooser->list->count;
		return events_parse(chooser->catalog, option->text, chooser->list, err);
	case EVENT_OPTION_PFM_EVENTS:
		chooser->last_added = chooser->list->count;
		return vendor_events_parse(chooser->catalog, option->text, chooser->list, err);
	case EVENT_OPTION_FILTER:
	case EVENT_OPTION_EXCLUDE_PERF:
		return add_filter(chooser, option->text, err);
	default:
		if (chooser->leading_cgroups)
			return refuse(err, "with more than one -G, each must follow its events");
		if (chooser->without_cgroup < chooser->list->count)
			return assign_cgroups(chooser, option->text, err);
		if (chooser->list->count)
			return refuse(err, "-G %s has no events of its own before it",
				      option->text);
		chooser->leading_cgroups = option->text;
		return 0;
	}
}

static int make_one_group(struct chooser *chooser, struct prec_error *err)
{
	struct event_list members = *chooser->list;
	int result;

	*chooser->list = (struct event_list){ 0 };
	result = events_add_group(chooser->catalog, &members, NULL, chooser->list, err);
	event_list_deinit(&members);
	return result;
}

struct copier {
	struct event_list originals;
	struct event_list *list;
};

static int copy_for_cgroup(void *context, const char *name, struct prec_error *err)
{
	struct copier *copier = context;

	for (size_t i = 0; i < copier->list->count; i++) {
		if (event_is_in_cgroup(&copier->list->items[i], *name ? name : NULL))
			return 0;
	}
	for (size_t i = 0; i < copier->originals.count; i++) {
		const struct event *original = &copier->originals.items[i];
		struct event *event;

		if (original->tool)
			continue;
		event = event_list_add_copy(copier->list, original, err);
		if (!event || (*name && event_set_text(&event->cgroup, err, "%s", name)))
			return -1;
		event->leader -= i - original->leader;
	}
	return 0;
}

/* Every event and group once for each cgroup, and then the tool events, which have none. */
static int copy_for_each_cgroup(struct chooser *chooser, const char *names, struct prec_error *err)
{
	struct copier copier = { *chooser->list, chooser->list };
	int result;

	*chooser->list = (struct event_list){ 0 };
	result = cgroup_each(names, copy_for_cgroup, &copier, err);
	for (size_t i = 0; !result && i < copier.originals.count; i++) {
		if (copier.originals.items[i].tool &&
		    !event_list_add_copy(chooser->list, &copier.originals.items[i], err))
			result = -1;
	}
	event_list_deinit(&copier.originals);
	return result;
}

static int check_events(const struct chooser *chooser, struct prec_error *err)
{
	const struct event_list *list = chooser->list;

	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->items[i], *leader = &list->items[event->leader];

		if (event->tool && !chooser->options->stat)
			return refuse(err, "%s can be counted, with --stat, but not sampled",
				      event->name);
		if (!event_is_in_cgroup(event, leader->cgroup))
			return refuse(err,
				      "%s and %s are in one group, so they need the same cgroup",
				      leader->name, event->name);
	}
	return 0;
}

/* At a tail call the registers hold no result yet, so those hits become an event that has none. */
static int take_tail_calls(struct event_plan *plan, size_t index, struct prec_error *err)
{
	struct event *event = &plan->events.items[index];
	const struct event model = *event;

	if (!event->is_at_exits || !event->places[event->tail_calls_at])
		return 0;
	if (plan_notice(
		    plan, err, PREC_KIND(tail_call), event->name,
		    "where the function of %s ends by a jump to another, the hit is at that jump: "
		    "before the other has taken its time, and with no result in the registers",
		    event->name))
		return -1;
	event->has_no_registers = !event->tail_calls_at;
	if (!event->tail_calls_at || !(plan->options->user_regs || plan->options->intr_regs))
		return 0;
	struct event *jumps = event_list_add_copy(&plan->events, &model, err);

	if (!jumps || event_set_text(&jumps->places, err, "%s", model.places + model.tail_calls_at))
		return -1;
	model.places[model.tail_calls_at] = '\0';
	jumps->tail_calls_at = 0;
	jumps->has_no_registers = true;
	jumps->attr.config2 = strtoull(jumps->places, NULL, 0);
	return 0;
}

static int tell_of_unread_arguments(struct event_plan *plan, const struct event *event,
				    struct prec_error *err)
{
	for (unsigned rest = event->unread_arguments; rest; rest &= rest - 1)
		if (plan_notice(
			    plan, err, PREC_KIND(unread_argument), event->name,
			    "arg%d of %s is not recorded where it is a floating-point number, or has an address that the kernel cannot work out",
			    __builtin_ctz(rest) + 1, event->name))
			return -1;
	return 0;
}

int plan_choose_events(struct event_plan *plan, struct event_catalog *catalog,
		       struct prec_error *err)
{
	const struct rec_options *options = plan->options;
	struct chooser chooser = { .options = options, .catalog = catalog, .list = &plan->events };
	const char *for_each = options->for_each_cgroup;

	for (size_t i = 0; i < options->event_count; i++) {
		if (take_option(&chooser, &options->events[i], err))
			return -1;
	}
	if (chooser.leading_cgroups && !plan->events.count)
		for_each = chooser.leading_cgroups;
	else if (chooser.leading_cgroups && assign_cgroups(&chooser, chooser.leading_cgroups, err))
		return -1;

	if (add_default_events(&chooser, err) ||
	    (options->group && make_one_group(&chooser, err)) ||
	    plan_add_leaders(plan, catalog, err) ||
	    (for_each && copy_for_each_cgroup(&chooser, for_each, err)) ||
	    check_events(&chooser, err) ||
	    (options->off_cpu && plan_add_off_cpu_events(plan, catalog, err)) ||
	    plan_add_traces(plan, catalog, err))
		return -1;
	for (size_t i = 0, chosen = plan->events.count; i < chosen; i++)
		if (tell_of_unread_arguments(plan, &plan->events.items[i], err) ||
		    take_tail_calls(plan, i, err))
			return -1;
	return 0;
}
