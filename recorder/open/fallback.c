/*
 * What to try when an event does not open. Each fallback changes one thing, and can apply only a
 * bounded number of times, so retrying ends. Whatever changes the result leaves a notice.
 */
#include <errno.h>
#include <inttypes.h>

#include "libformat/record/names.h"
#include "recorder/open/opener.h"
#include "recorder/options/sampling.h"
#include "recorder/system/perf_event.h"
#include "recorder/system/pseudofs.h"

#define SOFTWARE_CGROUP_SWITCHES 11

struct attempt {
	struct counters *counters;
	struct event_plan *plan;
	const struct open_refusal *refusal;
	struct event *event;
	struct event_open_state *state;
	int error;
	struct prec_error *err;
};

static enum remedy retry_unless(int failed)
{
	return failed ? REMEDY_FAIL : REMEDY_RETRY;
}

static bool is_denial(int error)
{
	return error == EACCES || error == EPERM;
}

/* Limited to user space, these would open and count nothing. System calls enter from there. */
static bool happens_only_in_kernel(const struct event *event)
{
	if (event->tracepoint)
		return !prec_starts_with(event->tracepoint, "syscalls:");
	return event_is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
	       event_is_software(event, PERF_COUNT_SW_CPU_MIGRATIONS) ||
	       event_is_software(event, SOFTWARE_CGROUP_SWITCHES);
}

/* Add a modifier to the event's name. */
static int add_modifier(struct event *event, char letter, struct prec_error *err)
{
	const char *name = event->name, *last = name + strlen(name);

	while (last > name && !strchr(":/", last[-1]))
		last--;
	bool has_modifiers = last > name && (!*last || prec_event_is_modifiers(last, strlen(last)));

	return event_set_text(&event->name, err, "%s%s%c", name, has_modifiers ? "" : ":", letter);
}

static enum remedy leave_the_kernel_out(struct attempt *a)
{
	struct prec_attr *attr = &a->event->attr;

	if (!is_denial(a->error) || attr->exclude_kernel || a->event->overrides.has_privilege ||
	    happens_only_in_kernel(a->event) || !kernel_mode_is_forbidden())
		return REMEDY_NONE;
	attr->exclude_kernel = attr->exclude_hv = true;
	attr->exclude_callchain_kernel = attr->sample_type & PERF_SAMPLE_CALLCHAIN;
	a->state->left_kernel = true;
	return REMEDY_RETRY;
}

static enum remedy clamp_frequency(struct attempt *a)
{
	struct prec_attr *attr = &a->event->attr;
	uint64_t asked = attr->sample_freq;
	long limit;

	if (a->error != EINVAL || !attr->freq || a->plan->options->strict_frequency)
		return REMEDY_NONE;
	limit = kernel_setting("perf_event_max_sample_rate", 0);
	if (limit <= 0 || asked <= (uint64_t)limit)
		return REMEDY_NONE;
	attr->sample_freq = limit;
	return retry_unless(plan_notice(
		a->plan, a->err, PREC_KIND(rate_clamped), a->event->name,
		"sampling at %ld Hz and not %" PRIu64
		", since that is the kernel's limit; to raise it: sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64,
		limit, asked, asked));
}

static enum remedy do_without_new_feature(struct attempt *a)
{
	if (a->error != EINVAL && a->error != E2BIG)
		return REMEDY_NONE;
	return drop_missing_feature(a->counters, a->event, a->err);
}

/* It takes Linux 5.19, and a PMU that has extended registers, which software events have not. */
static enum remedy do_without_vector_length(struct attempt *a)
{
	uint64_t added = a->event->attr.sample_regs_user & ~a->event->asked_registers;

	if (!(added & VECTOR_LENGTH_REGISTER) || (a->error != EINVAL && a->error != EOPNOTSUPP))
		return REMEDY_NONE;
	a->event->attr.sample_regs_user &= ~VECTOR_LENGTH_REGISTER;
	return REMEDY_RETRY;
}

/* Some PMUs cannot tell guests from the host, and some count nothing else. */
static enum remedy flip_guest_exclusion(struct attempt *a)
{
	if ((a->error != EINVAL && a->error != EOPNOTSUPP) || a->event->overrides.has_guest)
		return REMEDY_NONE;
	a->event->attr.exclude_guest = !a->event->attr.exclude_guest;
	a->state->guest_flipped = !a->state->guest_flipped;
	return a->state->guest_flipped ? REMEDY_RETRY : REMEDY_NONE;
}

/* AMD's PMU, for one, says ENOENT to a precision that it lacks. */
static enum remedy lower_precision(struct attempt *a)
{
	if (!a->event->attr.precise_ip ||
	    (a->error != EINVAL && !errno_means_no_such_event(a->error) &&
	     !a->event->overrides.precise_max))
		return REMEDY_NONE;
	a->event->attr.precise_ip--;
	return REMEDY_RETRY;
}

/* So that the next two fallbacks give each kind of core a counter, and none twice. */
static enum remedy open_on_each_cpu(struct attempt *a)
{
	struct event_list *list = &a->plan->events;
	size_t leader = a->event->leader, end = leader + event_list_group_size(list, leader);
	const struct cpu_map *reach = &list->items[leader].reach;

	if (a->refusal->cpu.number >= 0 || !reach->count || !event_is_generic_hardware(a->event) ||
	    !(errno_means_no_such_event(a->error) ||
	      (a->error == EINVAL && leader == a->refusal->event)))
		return REMEDY_NONE;
	for (size_t i = leader; i < end; i++) {
		list->items[i].cpus.count = 0;
		if (cpu_map_add_all(&list->items[i].cpus, reach, a->err))
			return REMEDY_FAIL;
	}
	return REMEDY_RETRY;
}

/* Before Linux 6.6, Arm's PMUs go by the CPU and reject a type in the config. */
static enum remedy let_the_cpu_choose_the_pmu(struct attempt *a)
{
	struct prec_attr *attr = &a->event->attr;

	if (!event_is_generic_hardware(a->event) || !(attr->config >> PREC_CONFIG_PMU_SHIFT) ||
	    a->refusal->cpu.number < 0 || (a->error != ENOENT && a->error != EINVAL))
		return REMEDY_NONE;
	attr->config = (uint32_t)attr->config;
	attr->precise_ip = a->state->asked_precision;
	return REMEDY_RETRY;
}

/* Make an event its own leader, which starts and samples as its old one did. */
static void promote(struct event_list *list, size_t index)
{
	struct event *event = &list->items[index];
	const struct prec_attr *old = &list->items[event->leader].attr;

	event->leader = index;
	event->attr.disabled = old->disabled;
	event->attr.enable_on_exec = old->enable_on_exec;
	if (!event->attr.sample_period && !event->only_counts) {
		event->attr.sample_period = old->sample_period;
		event->attr.freq = old->freq;
		event->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
		event->attr.sample_type |= old->freq ? PERF_SAMPLE_PERIOD : 0;
	}
}

static enum remedy break_weak_group(struct attempt *a)
{
	struct event_list *list = &a->plan->events;
	size_t leader = a->event->leader, end = leader + event_list_group_size(list, leader);
	bool weak = false;

	for (size_t i = leader; i < end; i++)
		weak |= list->items[i].overrides.weak;
	if (!weak || a->refusal->event == leader || (a->error != EINVAL && a->error != ENOSPC))
		return REMEDY_NONE;
	for (size_t i = leader; i < end; i++) {
		promote(list, i);
		list->items[i].attr.read_format &= ~(uint64_t)PERF_FORMAT_GROUP;
		list->items[i].attr.precise_ip = a->counters->opener->states[i].asked_precision;
	}
	return retry_unless(
		plan_notice(a->plan, a->err, PREC_KIND(group_broken), list->items[leader].name,
			    "the weak group of %s does not fit the PMU, so its events take turns",
			    list->items[leader].name));
}

static enum remedy use_the_clock_for_cycles(struct attempt *a)
{
	struct event *event = a->event;
	struct prec_attr *attr = &event->attr;
	char name[PREC_EVENT_NAME_SIZE];

	if (a->plan->options->stat || attr->type != PERF_TYPE_HARDWARE ||
	    (uint32_t)attr->config != PERF_COUNT_HW_CPU_CYCLES ||
	    !errno_means_no_such_event(a->error) || attr->branch_sample_type)
		return REMEDY_NONE;
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_CPU_CLOCK;
	a->state->asked_precision = 0;
	event->scale = 1e-6;

	/* The name keeps what the user asked to exclude, and nothing else. */
	struct prec_attr named = { .type = attr->type,
				   .config = attr->config,
				   .exclude_guest = true };

	if (event->overrides.has_privilege) {
		named.exclude_user = attr->exclude_user;
		named.exclude_kernel = attr->exclude_kernel;
		named.exclude_hv = attr->exclude_hv;
		named.exclude_guest = !attr->exclude_user;
	}
	prec_event_name(&named, NULL, name, sizeof(name));
	return retry_unless(
		plan_notice(a->plan, a->err, PREC_KIND(fallback), event->name,
			    "this machine cannot sample cycles, so cpu-clock is sampled instead") ||
		event_set_text(&event->name, a->err, "%s", name) ||
		event_set_text(&event->pmu, a->err, "software") ||
		event_set_text(&event->unit, a->err, "msec"));
}

/* The rest of its group goes on, under the next member if this one led it. */
static void give_up(struct attempt *a)
{
	struct event_list *list = &a->plan->events;
	size_t index = a->refusal->event, end = index + 1;

	a->event->unsupported = true;
	if (a->event->leader == index)
		end = index + event_list_group_size(list, index);
	for (size_t i = index + 1; i < end; i++) {
		if (i == index + 1)
			promote(list, i);
		list->items[i].leader = index + 1;
	}
}

static enum remedy go_on_without_kernel_event(struct attempt *a)
{
	const char *name = a->event->name;
	long level;

	if (!is_denial(a->error) || !happens_only_in_kernel(a->event) || a->event->tracepoint ||
	    !(a->plan->options->stat || a->event->off_cpu) || !kernel_mode_is_forbidden() ||
	    kernel_try_plain(a->refusal->tid, a->refusal->cpu))
		return REMEDY_NONE;
	give_up(a);
	level = kernel_paranoid_level();
	return retry_unless(plan_notice(
		a->plan, a->err, PREC_KIND(not_permitted), name,
		"%s%s, since switches happen in the kernel and kernel.perf_event_paranoid is %ld; to allow it: sudo sysctl kernel.perf_event_paranoid=1",
		a->event->off_cpu ? "off-CPU intervals come without stacks" : "cannot count ",
		a->event->off_cpu ? "" : name, level));
}

static enum remedy go_on_without_lookout(struct attempt *a)
{
	if (!a->event->lookout)
		return REMEDY_NONE;
	give_up(a);
	return retry_unless(plan_notice_no_lookout(a->plan, a->event->lookout, a->err));
}

/* As in perf stat, a count that the machine cannot give is shown as such beside the others. */
static enum remedy go_on_without_count(struct attempt *a)
{
	bool alone = a->event->leader == a->refusal->event;

	if (!a->plan->options->stat || event_is_in_software(a->event) ||
	    !(errno_means_no_such_event(a->error) ||
	      (a->error == EINVAL && alone && event_is_generic_hardware(a->event))))
		return REMEDY_NONE;
	give_up(a);
	if (a->event->is_default)
		return REMEDY_RETRY;
	return retry_unless(plan_notice(a->plan, a->err, PREC_KIND(not_supported), a->event->name,
					"this machine cannot count %s", a->event->name));
}

/* The last resort, for registers and copies that were rec's own idea. */
static enum remedy keep_to_frame_pointers(struct attempt *a)
{
	struct event *event = a->event;

	if (event->copies == COPIES_FIXED || a->error == EMFILE ||
	    (!event->attr.sample_stack_user &&
	     event->attr.sample_regs_user == event->asked_registers))
		return REMEDY_NONE;
	a->state->left_copies = event->attr.sample_stack_user;
	event_ask_for_unwinding(event, 0, COPIES_NONE, 0);
	return REMEDY_RETRY;
}

enum remedy fall_back(struct counters *counters, const struct open_refusal *refusal,
		      struct prec_error *err)
{
	static enum remedy (*const fallbacks[])(struct attempt *) = {
		leave_the_kernel_out,	    clamp_frequency,
		do_without_new_feature,	    do_without_vector_length,
		flip_guest_exclusion,	    lower_precision,
		open_on_each_cpu,	    let_the_cpu_choose_the_pmu,
		break_weak_group,	    use_the_clock_for_cycles,
		go_on_without_kernel_event, go_on_without_count,
		go_on_without_lookout,	    keep_to_frame_pointers,
	};
	struct attempt attempt = {
		.counters = counters,
		.plan = counters->plan,
		.refusal = refusal,
		.event = &counters->plan->events.items[refusal->event],
		.state = &counters->opener->states[refusal->event],
		.error = refusal->error,
		.err = err,
	};
	enum remedy remedy = REMEDY_NONE;

	for (size_t i = 0; remedy == REMEDY_NONE && i < PREC_COUNT_OF(fallbacks); i++)
		remedy = fallbacks[i](&attempt);
	return remedy;
}

int report_settled(struct counters *counters, size_t index, struct prec_error *err)
{
	const struct event_open_state *state = &counters->opener->states[index];
	struct event_plan *plan = counters->plan;
	struct event *event = &plan->events.items[index];

	if (event->attr.precise_ip < state->asked_precision && !event->overrides.precise_max &&
	    plan_notice(
		    plan, err, PREC_KIND(fallback), event->name,
		    "%s opened with precise_ip %d, which is the most that its PMU gives, and not %d",
		    event->name, event->attr.precise_ip, state->asked_precision))
		return -1;
	if (state->left_copies &&
	    plan_notice(plan, err, PREC_KIND(fallback), event->name,
			"the kernel will not copy stacks for %s, so they follow frame pointers",
			event->name))
		return -1;
	if (event->attr.exclude_kernel && happens_only_in_kernel(event) &&
	    !(event->tracepoint && strstr(event->format, "__probe_")))
		return plan_notice(
			plan, err, PREC_KIND(never_counts), event->name,
			"%s happens only in the kernel, so it counts nothing when limited to user space",
			event->name);
	if (!state->left_kernel)
		return 0;
	if (plan_notice(
		    plan, err, PREC_KIND(user_only), "",
		    "the kernel's share is left out, since kernel.perf_event_paranoid is %ld; to include it: sudo sysctl kernel.perf_event_paranoid=1",
		    kernel_paranoid_level()))
		return -1;
	return add_modifier(event, 'u', err);
}
