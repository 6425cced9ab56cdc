/* The events that --trace, --locks, --syscalls and --argv stand for. */
#include "libformat/cli/message.h"
#include "libformat/cli/path.h"
#include "libformat/recording/definitions.h"
#include "recorder/event/parse.h"
#include "recorder/event/uprobe.h"
#include "recorder/plan/steps.h"

static int add_end(struct event_plan *plan, const struct event *event, struct hit_use use,
		   struct prec_error *err)
{
	if (!event_is_in_software(event) || event_is_clock(event))
		return refuse(err, "%s cannot begin or end a span, as not each of its hits is seen",
			      event->name);
	return plan_add_every_hit(plan, event, use, err);
}

/* Returns 1; 0, with the reason in @err, if either side of @dots is no event; or -1. */
static int add_pair(struct event_plan *plan, struct event_catalog *catalog, size_t index,
		    const char *dots, struct prec_error *err)
{
	const char *what = plan->options->traces.at[index];
	struct event_list sides = { 0 };
	uint64_t bit = UINT64_C(1) << index;
	bool is_pair = !events_parse(catalog, path_printf("%.*s", (int)(dots - what), what).text,
				     &sides, err);
	size_t firsts = sides.count;
	int result = is_pair && !events_parse(catalog, dots + 2, &sides, err);

	for (size_t i = 0; result > 0 && i < sides.count; i++)
		if (add_end(plan, &sides.items[i],
			    (struct hit_use){ false, i < firsts ? bit : 0, i < firsts ? 0 : bit },
			    err))
			result = -1;
	event_list_deinit(&sides);
	return result;
}

static int add_calls(struct event_plan *plan, struct event_catalog *catalog, const char *what,
		     struct prec_error *err)
{
	struct event_list found = { 0 };
	bool failed = uprobe_trace_calls(catalog, what, &found, err) ||
		      plan_add_every_hit(plan, found.items, (struct hit_use){ 0 }, err);

	event_list_deinit(&found);
	return failed ? -1 : 0;
}

static int add_trace(struct event_plan *plan, struct event_catalog *catalog, size_t index,
		     struct prec_error *err)
{
	const char *what = plan->options->traces.at[index];
	struct prec_error as_pair;
	bool looks_like_pair = false;

	for (size_t i = 0; i < index; i++)
		if (!strcmp(plan->options->traces.at[i], what))
			return 0;
	for (const char *dots = what; (dots = strstr(dots, "..")); dots++) {
		int added = add_pair(plan, catalog, index, dots, err);

		if (added)
			return added < 0 ? -1 : 0;
		if (dots > what && !strchr("/.", dots[2]) && !strchr("/.", dots[-1])) {
			looks_like_pair = true;
			as_pair = *err;
		}
	}
	if (!add_calls(plan, catalog, what, err))
		return 0;
	if (looks_like_pair)
		*err = as_pair;
	return -1;
}

static int add_named(struct event_plan *plan, struct event_catalog *catalog, const char *name,
		     bool needs_stacks, struct prec_error *err)
{
	struct event_list found = { 0 };
	bool failed = events_parse(catalog, name, &found, err) ||
		      plan_add_every_hit(plan, found.items,
					 (struct hit_use){ .needs_stacks = needs_stacks }, err);

	event_list_deinit(&found);
	return failed ? -1 : 0;
}

/* BPF can write only to an event of a whole CPU. */
static int add_notes(struct event_plan *plan, struct prec_error *err)
{
	struct event notes = {
		.attr = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_BPF_OUTPUT },
		.name = "notes",
		.scale = 1,
		.takes_notes = true,
		.cpu_wide = true,
		.target_only = options_target_is_tasks(plan->options),
	};

	return plan_add_every_hit(plan, &notes, (struct hit_use){ 0 }, err);
}

int plan_add_traces(struct event_plan *plan, struct event_catalog *catalog, struct prec_error *err)
{
	const struct rec_options *options = plan->options;
	const struct cli_words *traces = &options->traces;

	if (traces->count > PREC_MAX_TRACES)
		return refuse(err, "--trace can be given at most %d times", PREC_MAX_TRACES);
	for (size_t i = 0; i < traces->count; i++)
		if (add_trace(plan, catalog, i, err))
			return blame(err, "--trace %s", traces->at[i]);
	if (options->syscalls && (add_named(plan, catalog, "raw_syscalls:sys_enter", true, err) ||
				  add_named(plan, catalog, "raw_syscalls:sys_exit", false, err)))
		return blame(err, "--syscalls");
	if (options->locks && (add_named(plan, catalog, "syscalls:sys_enter_futex", true, err) ||
			       add_named(plan, catalog, "syscalls:sys_exit_futex", false, err) ||
			       add_named(plan, catalog, "sched:sched_waking", false, err)))
		return blame(err, "--locks");
	return options->syscalls || options->argv ? add_notes(plan, err) : 0;
}
