/* The events that rec adds by itself. */
#include "recorder/event/parse.h"
#include "recorder/plan/steps.h"
#include "recorder/system/perf_event.h"

int plan_add_defaults(struct event_catalog *catalog, const char *text, struct event_list *list,
		      struct prec_error *err)
{
	size_t first = list->count;

	if (events_parse(catalog, text, list, err))
		return -1;
	for (size_t i = first; i < list->count; i++)
		list->items[i].is_default = true;
	return 0;
}

int plan_add_cpu_event(struct event_catalog *catalog, struct event_list *list,
		       struct prec_error *err)
{
	size_t first = list->count;

	if (plan_add_defaults(catalog, "cycles", list, err))
		return -1;
	for (size_t i = first; i < list->count; i++)
		list->items[i].overrides.precise_max = true;
	return 0;
}

/* Whether the user has chosen what samples the CPU. With `-e dummy`, that is nothing. */
static bool has_cpu_event(const struct event_list *list)
{
	for (const struct event *event = list->items; event < list->items + list->count; event++)
		if ((!event_is_in_software(event) && !event->is_tracer) || event_is_clock(event) ||
		    event_is_software(event, PERF_COUNT_SW_DUMMY))
			return true;
	return false;
}

/* A sample at each context switch. A period that was meant for other events is not the CPU's. */
static int add_for_cgroup(struct event_plan *plan, struct event_catalog *catalog,
			  const char *cgroup, bool with_cpu_event, struct prec_error *err)
{
	struct event_list *list = &plan->events;
	uint64_t frequency = plan->options->frequency;
	size_t first = list->count;

	if (with_cpu_event && plan_add_cpu_event(catalog, list, err))
		return -1;
	for (size_t i = first; i < list->count; i++)
		list->items[i].overrides.frequency = frequency ? frequency : DEFAULT_FREQUENCY;
	if (plan_add_defaults(catalog, "context-switches", list, err))
		return -1;
	list->items[list->count - 1].off_cpu = true;
	list->items[list->count - 1].overrides.period = 1;
	for (size_t i = first; cgroup && i < list->count; i++)
		if (event_set_text(&list->items[i].cgroup, err, "%s", cgroup))
			return -1;
	return 0;
}

static bool is_first_in_cgroup(const struct event_list *list, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (event_is_in_cgroup(&list->items[i], list->items[index].cgroup))
			return false;
	return true;
}

/* Whether @known records each hit that @wanted would. */
static bool can_serve_as(const struct rec_options *options, const struct event *known,
			 const struct event *wanted)
{
	uint64_t period = known->overrides.period ? known->overrides.period : options->period;

	return !strcmp(known->name, wanted->name) && !known->filter &&
	       !known->overrides.frequency && !known->overrides.max_events &&
	       (period ? period == 1 : !options->frequency && known->tracepoint) &&
	       (!wanted->places || (known->places && !strcmp(known->places, wanted->places) &&
				    !strcmp(known->probe, wanted->probe)));
}

/* A stack costs more than all the rest of a hit, and the kernel's part is always the same. */
static int add_hits(struct event_plan *plan, const struct event *wanted, const char *cgroup,
		    struct hit_use use, struct prec_error *err)
{
	struct event_list *list = &plan->events;
	struct event *event = list->items, *end = event + list->count;

	while (event < end &&
	       !(event_is_in_cgroup(event, cgroup) && can_serve_as(plan->options, event, wanted)))
		event++;
	if (event == end) {
		event = event_list_add_copy(list, wanted, err);
		if (!event || (cgroup && event_set_text(&event->cgroup, err, "%s", cgroup)))
			return -1;
		event->overrides.period = 1;
		event->overrides.sees_all = true;
		event->overrides.user_chain_only = use.needs_stacks;
		if (!use.needs_stacks && !event->overrides.has_call_graph) {
			event->overrides.has_call_graph = true;
			event->overrides.call_graph.mode = CALL_GRAPH_NONE;
		}
	}
	event->begins_spans |= use.begins_spans;
	event->ends_spans |= use.ends_spans;
	return 0;
}

int plan_add_every_hit(struct event_plan *plan, const struct event *wanted, struct hit_use use,
		       struct prec_error *err)
{
	const struct event_list *list = &plan->events;

	for (size_t i = 0, chosen = list->count; i < chosen; i++)
		if (is_first_in_cgroup(list, i) &&
		    add_hits(plan, wanted, list->items[i].cgroup, use, err))
			return -1;
	return 0;
}

int plan_add_off_cpu_events(struct event_plan *plan, struct event_catalog *catalog,
			    struct prec_error *err)
{
	struct event_list *list = &plan->events;
	bool with_cpu_event = !has_cpu_event(list);

	for (size_t i = 0, chosen = list->count; i < chosen; i++)
		if (is_first_in_cgroup(list, i) &&
		    add_for_cgroup(plan, catalog, list->items[i].cgroup, with_cpu_event, err))
			return -1;
	if (!plan->options->overwrite || options_target_is_command(plan->options))
		return 0;
	return plan_notice(
		plan, err, PREC_KIND(event_dropped), "asleep",
		"with --overwrite, a thread that is blocked already has no wait until it has run; leave that out for a process that hangs");
}

/* NULL after a failure. */
static struct event *add_helper(struct event_plan *plan, struct event_catalog *catalog,
				const char *text, struct prec_error *err)
{
	struct event_list *list = &plan->events;

	if (plan_add_defaults(catalog, text, list, err))
		return NULL;
	struct event *event = &list->items[list->count - 1];

	event->is_stopwatch = plan->options->stat;
	event->sideband_only = !plan->options->stat;

	/* It follows the children that any event follows, even with --no-inherit. */
	for (const struct event *other = list->items; other < event; other++) {
		if (other->overrides.has_inherit && other->overrides.inherit)
			event->overrides.has_inherit = event->overrides.inherit = true;
	}
	return event;
}

static bool needs_stopwatch(const struct event_plan *plan)
{
	const struct event_list *list = &plan->events;

	for (const struct event *event = list->items; event < list->items + list->count; event++)
		if (!event_is_in_software(event) && event_waits_for_its_cpus(event, plan->options))
			return options_target_is_tasks(plan->options);
	return false;
}

/* Whether records will be joined in pairs. A flight recorder could not keep the lookouts' own. */
static bool needs_lookouts(const struct event_plan *plan)
{
	const struct event_list *list = &plan->events;
	bool has_pairs = options_want_switches(plan->options);

	for (const struct event *event = list->items; event < list->items + list->count; event++) {
		if (event_is_overwritten(event, plan->options))
			return false;
		has_pairs |= event->tracepoint && (strstr(event->tracepoint, "syscalls:sys_") ||
						   strstr(event->tracepoint, "sched:sched_wak"));
	}
	return has_pairs;
}

int plan_notice_no_lookout(struct event_plan *plan, enum lookout lookout, struct prec_error *err)
{
	if (lookout == LOOKOUT_KERNEL_CODE && kernel_mode_is_forbidden())
		return 0; /* Then the tracer does not see the kernel either. */
	if (lookout == LOOKOUT_KERNEL_CODE)
		return plan_notice(
			plan, err, PREC_KIND(trace_settings), "text_poke",
			"changes to the kernel's code are not recorded, so its trace may not decode where they are; that takes root and Linux 5.9");
	return plan_notice(
		plan, err, PREC_KIND(not_permitted), lookout == LOOKOUT_CPUS ? "-C" : "-G",
		"moves of threads to another %s may not be watched, so waits will be uncertain, and system calls without a duration; record as root",
		lookout == LOOKOUT_CPUS ? "CPU" : "cgroup");
}

static int add_lookout(struct event_plan *plan, struct event_catalog *catalog, enum lookout lookout,
		       struct prec_error *err)
{
	static const char *const names[] = {
		[LOOKOUT_CPUS] = "cpu-migrations",
		[LOOKOUT_CGROUPS] = "cgroup:cgroup_attach_task",
		[LOOKOUT_KERNEL_CODE] = "dummy:u",
	};
	struct event *event = add_helper(plan, catalog, names[lookout], err);

	if (!event)
		return err->code == PREC_ERROR_MEMORY ? -1
						      : plan_notice_no_lookout(plan, lookout, err);
	event->lookout = lookout;
	event->cpu_wide = lookout == LOOKOUT_KERNEL_CODE;
	return 0;
}

/* Whether a decoder will have to follow the kernel's code, which patches itself. */
static bool traces_kernel_code(const struct event_plan *plan)
{
	const struct event *tracer = event_list_tracer(&plan->events);

	return tracer && !tracer->attr.exclude_kernel && !plan->options->all_user &&
	       (tracer->tracer == PREC_TRACER_INTEL_PT || tracer->tracer == PREC_TRACER_CORESIGHT);
}

/*
 * The sideband has an event of its own, the tracker, and so a ring of its own: no storm of samples
 * can cost it a mapping, and it runs on every CPU and while the others are paused. It also does the
 * work of the stopwatch.
 */
int plan_add_helpers(struct event_plan *plan, struct event_catalog *catalog, struct prec_error *err)
{
	const struct rec_options *options = plan->options;

	if ((!options->stat || needs_stopwatch(plan)) && !add_helper(plan, catalog, "dummy:u", err))
		return -1;
	if (traces_kernel_code(plan) && add_lookout(plan, catalog, LOOKOUT_KERNEL_CODE, err))
		return -1;
	if (options->stat || !needs_lookouts(plan))
		return 0;
	if (options->cpus && add_lookout(plan, catalog, LOOKOUT_CPUS, err))
		return -1;
	return options->has_cgroups ? add_lookout(plan, catalog, LOOKOUT_CGROUPS, err) : 0;
}
