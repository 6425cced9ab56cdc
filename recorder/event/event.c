/* Lists of events, and the ownership of an event's texts. */
#include "recorder/event/event.h"

#include <stdarg.h>
#include <stdlib.h>

#include "libformat/base/limits.h"
#include "libformat/cli/message.h"
#include "recorder/options/sampling.h"

/* The kernel also wakes rec when a ring is half full. */
#define COPIES_A_WAKEUP 16

static const size_t text_offsets[] = {
	offsetof(struct event, name),		offsetof(struct event, pmu),
	offsetof(struct event, group_name),	offsetof(struct event, cgroup),
	offsetof(struct event, filter),		offsetof(struct event, unit),
	offsetof(struct event, tracepoint),	offsetof(struct event, format),
	offsetof(struct event, probe),		offsetof(struct event, places),
	offsetof(struct event, defined_filter),
};

static char **text_at(struct event *event, size_t which)
{
	return (char **)((char *)event + text_offsets[which]);
}

static void event_deinit(struct event *event)
{
	for (size_t i = 0; i < PREC_COUNT_OF(text_offsets); i++)
		free(*text_at(event, i));
	cpu_map_deinit(&event->cpus);
	cpu_map_deinit(&event->reach);
}

int event_set_text(char **text, struct prec_error *err, const char *format, ...)
{
	va_list arguments;
	char *made;
	int length;

	va_start(arguments, format);
	length = vasprintf(&made, format, arguments);
	va_end(arguments);
	if (length < 0)
		return prec_fail_memory(err);
	free(*text);
	*text = made;
	return 0;
}

void event_ask_for_unwinding(struct event *event, uint64_t registers, enum stack_copies copies,
			     uint32_t stack_bytes)
{
	struct prec_attr *attr = &event->attr;

	event->copies = copies;
	attr->sample_regs_user = event->asked_registers | registers;
	attr->sample_stack_user = stack_bytes;
	attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
	attr->sample_type |= (attr->sample_regs_user ? PERF_SAMPLE_REGS_USER : 0) |
			     (stack_bytes ? PERF_SAMPLE_STACK_USER : 0);
}

struct prec_attr event_counter_attr(const struct event *event)
{
	struct prec_attr attr = event->attr;

	if (event->copies != COPIES_APART)
		return attr;
	attr.sample_type &= ~(uint64_t)PERF_SAMPLE_STACK_USER;
	attr.sample_stack_user = 0;
	if (!event->asked_registers) {
		attr.sample_type &= ~(uint64_t)PERF_SAMPLE_REGS_USER;
		attr.sample_regs_user = 0;
	}
	return attr;
}

struct prec_attr event_copier_attr(const struct event *event)
{
	struct prec_attr attr = event->attr;

	/* With the period, a hit that counts for many is still one sample. */
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
			   PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.sample_regs_user = ADDRESS_REGISTERS;
	attr.context_switch = attr.watermark = false;
	attr.wakeup_events = COPIES_A_WAKEUP;
	return attr;
}

bool event_samples_every_hit(const struct event *event)
{
	return !event->sideband_only && !event->is_tracer && !event->attr.freq &&
	       event->attr.sample_period == 1;
}

bool event_is_software(const struct event *event, uint64_t config)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

bool event_is_clock(const struct event *event)
{
	return event_is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
	       event_is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

bool event_is_in_cgroup(const struct event *event, const char *cgroup)
{
	return cgroup && event->cgroup ? strcmp(event->cgroup, cgroup) == 0
				       : cgroup == event->cgroup;
}

bool event_is_generic_hardware(const struct event *event)
{
	return event->attr.type == PERF_TYPE_HARDWARE || event->attr.type == PERF_TYPE_HW_CACHE;
}

bool event_follows_tasks(const struct event *event)
{
	return event->attr.inherit && !event->cpu_wide;
}

bool event_is_helper(const struct event *event)
{
	return event->sideband_only || event->is_stopwatch;
}

bool event_waits_for_its_cpus(const struct event *event, const struct rec_options *options)
{
	return !event->cpu_wide && (event->one_core_type || options->cpus);
}

bool event_is_overwritten(const struct event *event, const struct rec_options *options)
{
	return event->overrides.has_overwrite ? event->overrides.overwrite : options->overwrite;
}

bool event_is_uprobe(const struct event *event)
{
	return event->is_probe && strcmp(event->pmu, "uprobe") == 0;
}

struct prec_attr event_attr_to_open(const struct event *event, struct prec_attr attr)
{
	if (event->defined_id) {
		attr.type = PERF_TYPE_TRACEPOINT;
		attr.config = event->defined_id;
		attr.config1 = attr.config2 = 0;
	} else if (event->probe) {
		attr.config1 = (uintptr_t)event->probe;
	}
	return attr;
}

bool event_is_function_tracer(const struct event *event)
{
	return event->tracepoint && strcmp(event->tracepoint, "ftrace:function") == 0;
}

bool event_is_in_software(const struct event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE || event->attr.type == PERF_TYPE_TRACEPOINT ||
	       event->attr.type == PERF_TYPE_BREAKPOINT || event->is_probe;
}

struct event *event_list_add(struct event_list *list, struct prec_error *err)
{
	if (list->count == PREC_MAX_EVENTS) {
		(void)refuse(err, "there are more than %d events", PREC_MAX_EVENTS);
		return NULL;
	}
	if (!prec_grow(list->items, list->capacity, list->count + 1)) {
		(void)prec_fail_memory(err);
		return NULL;
	}
	list->items[list->count] = (struct event){ .scale = 1, .leader = list->count };
	return &list->items[list->count++];
}

struct event *event_list_add_copy(struct event_list *list, const struct event *from,
				  struct prec_error *err)
{
	struct event *event = event_list_add(list, err);
	bool failed = false;

	if (!event)
		return NULL;
	*event = *from;
	event->leader = list->count - 1;
	event->cpus = event->reach = (struct cpu_map){ 0 };
	for (size_t i = 0; i < PREC_COUNT_OF(text_offsets); i++) {
		char **text = text_at(event, i);

		if (*text) {
			*text = strdup(*text);
			failed |= !*text;
		}
	}
	if (failed) {
		(void)prec_fail_memory(err);
		return NULL;
	}
	return event;
}

void event_join_group(struct event_list *list, size_t leader)
{
	struct event *event = &list->items[list->count - 1];
	bool pinned = event->attr.pinned, exclusive = event->attr.exclusive;

	/* The kernel takes these from the leader, and refuses them in a member. */
	event->attr.pinned = event->attr.exclusive = false;
	list->items[leader].attr.pinned |= pinned;
	list->items[leader].attr.exclusive |= exclusive;
	event->leader = leader;
}

void event_list_remove(struct event_list *list, size_t index)
{
	event_deinit(&list->items[index]);
	list->count--;
	for (size_t i = index; i < list->count; i++) {
		list->items[i] = list->items[i + 1];
		if (list->items[i].leader > index)
			list->items[i].leader--;
	}
}

size_t event_list_group_size(const struct event_list *list, size_t leader)
{
	size_t end = leader + 1;

	while (end < list->count && list->items[end].leader == leader)
		end++;
	return end - leader;
}

const struct event *event_list_sampler(const struct event_list *list, size_t leader)
{
	for (size_t i = leader; i < list->count && list->items[i].leader == leader; i++)
		if (!list->items[i].only_counts)
			return &list->items[i];
	return &list->items[leader];
}

const struct event *event_list_tracer(const struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].is_tracer)
			return &list->items[i];
	return NULL;
}

bool event_list_has_copies(const struct event_list *list, enum stack_copies copies)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].copies == copies)
			return true;
	return false;
}

void event_list_deinit(struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		event_deinit(&list->items[i]);
	free(list->items);
	*list = (struct event_list){ 0 };
}

struct prec_event event_list_describe(const struct event_list *list, size_t index)
{
	const struct event *event = &list->items[index];
	bool grouped = event->group_name || event_list_group_size(list, event->leader) > 1;
	bool only_unwinds = event->attr.sample_regs_user && !event->asked_registers;

	return (struct prec_event){
		.attr = event->attr,
		.name = event->name,
		.pmu = event->pmu,
		.group_name = event->group_name,
		.cgroup = event->cgroup,
		.unit = event->unit,
		.tracepoint = event->tracepoint,
		.format = event->format,
		.filter = event->filter,
		.scale = event->scale == 1 ? 0 : event->scale,
		.leader = grouped ? 1 + event->leader : 0,
		.flags = (event->per_package ? PREC_EVENT_PER_PKG : 0) |
			 (event->snapshot ? PREC_EVENT_SNAPSHOT : 0) |
			 (event->tool ? PREC_EVENT_TOOL : 0) |
			 (event_is_helper(event) ? PREC_EVENT_TRACKER : 0) |
			 (only_unwinds ? PREC_EVENT_UNWIND_REGS : 0) |
			 (event->pruned ? PREC_EVENT_PRUNED : 0) |
			 (event->traces_calls ? PREC_EVENT_CALLS : 0) |
			 (event->takes_notes ? PREC_EVENT_NOTES : 0) |
			 (event->is_tracer ? PREC_EVENT_TRACER : 0) |
			 (event->off_cpu ? PREC_EVENT_OFF_CPU : 0),
	};
}
