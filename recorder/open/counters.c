/*
 * Opening the plan's events. The unit is one group on one CPU and thread: it opens whole, or is
 * closed again, changed by a fallback and tried afresh.
 */
#include "recorder/open/counters.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "libformat/cli/message.h"
#include "recorder/open/opener.h"
#include "recorder/open/read.h"
#include "recorder/system/cgroup.h"
#include "recorder/system/perf_event.h"
#include "recorder/system/pseudofs.h"

enum outcome {
	FAILED = -1,
	OPENED,
	THREAD_GONE,
	CPU_GONE,
	NOT_NEEDED,
	REFUSED,
};

void counters_drop_from(struct counters *counters, size_t first)
{
	while (counters->count > first) {
		close(counters->items[--counters->count].fd);
		close_keeping_errno(counters->items[counters->count].copier);
	}
}

static int open_descriptor(const struct counters *counters, const struct open_refusal *place,
			   struct prec_attr attr, int group_fd)
{
	const struct event *event = &counters->plan->events.items[place->event];
	int cgroup_fd = counters->opener->states[place->event].cgroup_fd;

	attr = event_attr_to_open(event, attr);
	if (cgroup_fd >= 0)
		return kernel_open(&attr, cgroup_fd, place->cpu, group_fd, PERF_FLAG_PID_CGROUP);
	return kernel_open(&attr, place->tid, place->cpu, group_fd, 0);
}

static int set_filter(int fd, const struct event *event)
{
	const char *filter = event->defined_filter ? event->defined_filter : event->filter;

	return filter ? ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) : 0;
}

/* -1 if the event has none or it is refused, and samples then do without copies. */
static int open_copier(const struct counters *counters, const struct open_refusal *place)
{
	const struct event *event = &counters->plan->events.items[place->event];

	if (event->copies != COPIES_APART || !counters->opener->has_copiers)
		return -1;
	int fd = open_descriptor(counters, place, event_copier_attr(event), -1);

	if (fd < 0 || !set_filter(fd, event))
		return MAX(fd, -1);
	close(fd);
	return -1;
}

/*
 * The counter must be served before its copier. At a hit the kernel starts with the descriptor that
 * was opened last, but goes through debug registers from the first. `fd` is as kernel_open()'s.
 */
static struct counter open_counter(const struct counters *counters,
				   const struct open_refusal *place, int group_fd)
{
	const struct event *event = &counters->plan->events.items[place->event];
	struct counter counter = { .event = place->event, .cpu = place->cpu, .tid = place->tid };
	bool is_breakpoint = event->attr.type == PERF_TYPE_BREAKPOINT;

	counter.copier = is_breakpoint ? -1 : open_copier(counters, place);
	counter.fd = open_descriptor(counters, place, event_counter_attr(event), group_fd);
	if (counter.fd < 0)
		close_keeping_errno(counter.copier);
	else if (is_breakpoint)
		counter.copier = open_copier(counters, place);
	return counter;
}

/* Give a new counter its id, its program and its filter. It can do without the second. */
static int prepare(const struct counters *counters, struct counter *counter, struct prec_error *err)
{
	const struct event *event = &counters->plan->events.items[counter->event];

	if (ioctl(counter->fd, PERF_EVENT_IOC_ID, &counter->id) &&
	    counter_read_id(counters, counter, err))
		return -1;
	if (event->program)
		ioctl(counter->fd, PERF_EVENT_IOC_SET_BPF, event->program);
	if (set_filter(counter->fd, event) == 0)
		return 0;
	if (event->defined_filter)
		return explain_probe(event, errno, err);
	return explain_filter(event, errno, err);
}

/* One try. @attempt has the group's leader and the place, and after a refusal the rest too. */
static enum outcome try_group(struct counters *counters, struct open_refusal *attempt,
			      struct prec_error *err)
{
	const struct event_list *list = &counters->plan->events;
	size_t end = attempt->event + event_list_group_size(list, attempt->event);
	int group_fd = -1;

	for (; attempt->event < end; attempt->event++) {
		struct counter *counter;

		if (list->items[attempt->event].unsupported)
			continue;
		if (!prec_grow(counters->items, counters->capacity, counters->count + 1))
			return prec_fail_memory(err);
		counter = &counters->items[counters->count];
		*counter = open_counter(counters, attempt, group_fd);
		if (counter->fd < 0) {
			attempt->error = -counter->fd;
			return REFUSED;
		}
		counters->count++;
		if (prepare(counters, counter, err))
			return FAILED;
		if (group_fd < 0)
			group_fd = counter->fd;
	}
	return OPENED;
}

/* Whether thread @tid is a target only by its user, or by its descent from one that -p names. */
static bool is_implied(const struct rec_options *options, pid_t tid)
{
	if (tid <= 0 || !options_take_descendants(options))
		return options->user;
	pid_t process = proc_process_of(tid);

	for (size_t i = 0; i < options->tids.count; i++)
		if (options->tids.items[i] == tid)
			return false;
	for (size_t i = 0; i < options->pids.count; i++)
		if (proc_process_of(options->pids.items[i]) == process)
			return false;
	return true;
}

/* Whether the fault is with the thread or the CPU, and not with the event; REFUSED if neither. */
static enum outcome blame_the_place(struct counters *counters, const struct open_refusal *refusal,
				    struct prec_error *err)
{
	struct event_plan *plan = counters->plan;
	char subject[32];

	if (refusal->error == ESRCH ||
	    (refusal->tid > 0 && kill(refusal->tid, 0) && errno == ESRCH))
		return THREAD_GONE;

	/* Implied targets may include some that the user cannot look into, such as ssh-agent. */
	if (refusal->error == EACCES && is_implied(plan->options, refusal->tid) &&
	    !kernel_try_plain(0, CPU_ANY) && kernel_try_plain(refusal->tid, CPU_ANY) == EACCES) {
		snprintf(subject, sizeof(subject), "%d", (int)refusal->tid);
		return plan_notice(plan, err, PREC_KIND(not_permitted), subject,
				   "left out threads that only root may watch")
			       ? FAILED
			       : THREAD_GONE;
	}
	/* A thread can have only one tracer, and a new one may have inherited rec's. */
	if (refusal->error == EBUSY && plan->events.items[refusal->event].is_tracer &&
	    counters->has_started && refusal->tid > 0)
		return NOT_NEEDED;
	if (refusal->error != ENODEV)
		return REFUSED;

	int error = kernel_try_plain(refusal->tid, refusal->cpu);

	if (error == ESRCH)
		return THREAD_GONE;
	if (error != ENODEV || refusal->cpu.number < 0 || kernel_try_plain(0, CPU_ANY))
		return REFUSED;
	snprintf(subject, sizeof(subject), "%d", refusal->cpu.number);
	return plan_notice(plan, err, PREC_KIND(cpu_offline), subject,
			   "left out CPU %s, which is offline", subject)
		       ? FAILED
		       : CPU_GONE;
}

static int settle_group(struct counters *counters, size_t leader, struct prec_error *err)
{
	const struct event_list *list = &counters->plan->events;
	size_t end = leader + event_list_group_size(list, leader);

	for (size_t i = leader; i < end; i++) {
		if (counters->opener->states[i].settled)
			continue;
		counters->opener->states[i].settled = true;
		if (!list->items[i].unsupported && report_settled(counters, i, err))
			return -1;
	}
	return 0;
}

/* On its CPU number @index. A fallback can change the list while none has opened. */
static enum outcome open_group(struct counters *counters, size_t leader, pid_t tid, size_t index,
			       struct prec_error *err)
{
	for (size_t first = counters->count;;) {
		struct cpu cpu = counters->plan->events.items[leader].cpus.cpus[index];
		struct open_refusal refusal = { .event = leader, .tid = tid, .cpu = cpu };
		enum outcome outcome = try_group(counters, &refusal, err);
		enum remedy remedy = REMEDY_NONE;

		if (outcome == OPENED)
			return settle_group(counters, leader, err) ? FAILED : OPENED;
		counters_drop_from(counters, first);
		if (outcome != REFUSED)
			return outcome;
		if (counters->plan->options->verbose)
			say_always("%s on CPU %d, thread %d: %s",
				   counters->plan->events.items[refusal.event].name, cpu.number,
				   (int)tid, strerror(refusal.error));

		outcome = blame_the_place(counters, &refusal, err);
		if (outcome != REFUSED)
			return outcome;
		if (!counters->opener->states[refusal.event].settled)
			remedy = fall_back(counters, &refusal, err);
		if (remedy != REMEDY_RETRY)
			return remedy == REMEDY_FAIL ? FAILED
						     : explain_refusal(counters, &refusal, err);
	}
}

/* Open the events that follow thread @tid; for -1, the CPU-wide ones. On all CPUs, or on @only. */
static enum outcome open_events(struct counters *counters, pid_t tid, const struct cpu *only,
				struct prec_error *err)
{
	const struct event_list *list = &counters->plan->events;
	size_t first = counters->count;

	if (tid >= 0 && !only && anchors_add(&counters->anchors, counters->plan, tid, err))
		return FAILED;
	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->items[i];

		if (event->leader != i || event->cpu_wide != (tid < 0) ||
		    (only && event->is_uncore))
			continue;
		for (size_t index = 0; index < event->cpus.count; index++) {
			if (only && event->cpus.cpus[index].number != only->number)
				continue;
			enum outcome outcome = open_group(counters, i, tid, index, err);

			if (outcome == FAILED || outcome == THREAD_GONE) {
				counters_drop_from(counters, first);
				return outcome;
			}
		}
	}
	return OPENED;
}

int counters_add_thread(struct counters *counters, pid_t tid, struct prec_error *err)
{
	struct counter_opener *opener = counters->opener;
	size_t held = counters->anchors.descriptors.count;

	for (size_t i = 0; i < counters->count; i++)
		held += counters->items[i].copier >= 0;
	if (reserve_descriptors(counters, held + 2 * opener->per_thread, err))
		opener->has_copiers = false;
	if (reserve_descriptors(counters, held + opener->per_thread, err))
		return -1;
	return open_events(counters, tid, NULL, err);
}

/* Neighbours in one cgroup share its descriptor. */
static bool shares_cgroup(const struct event_list *list, size_t index)
{
	const struct event *event = &list->items[index];

	return index && event->cgroup && event_is_in_cgroup(event - 1, event->cgroup);
}

static int open_cgroups(struct counters *counters, struct prec_error *err)
{
	const struct event_list *list = &counters->plan->events;
	struct event_open_state *states = counters->opener->states;

	for (size_t i = 0; i < list->count; i++) {
		if (!list->items[i].cgroup)
			continue;
		states[i].cgroup_fd = shares_cgroup(list, i)
					      ? states[i - 1].cgroup_fd
					      : cgroup_open(list->items[i].cgroup, err);
		if (states[i].cgroup_fd < 0)
			return -1;
	}
	return 0;
}

static void close_cgroups(struct counter_opener *opener)
{
	for (size_t i = opener->state_count; i--;) {
		int fd = opener->states[i].cgroup_fd;

		if (fd >= 0 && (!i || fd != opener->states[i - 1].cgroup_fd))
			close(fd);
		opener->states[i].cgroup_fd = -1;
	}
}

static int create_opener(struct counters *counters, size_t tid_count, struct prec_error *err)
{
	const struct event_list *list = &counters->plan->events;
	struct counter_opener *opener = calloc(1, sizeof(*opener));
	size_t cpu_wide = 0, copiers = 0;

	counters->opener = opener;
	if (opener)
		opener->states = calloc(list->count, sizeof(*opener->states));
	if (!opener || !opener->states)
		return prec_fail_memory(err);
	opener->state_count = list->count;
	opener->per_thread = anchors_per_thread(counters->plan);
	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->items[i];

		opener->states[i] =
			(struct event_open_state){ .cgroup_fd = -1,
						   .asked_precision = event->attr.precise_ip };
		*(event->cpu_wide ? &cpu_wide : &opener->per_thread) += event->cpus.count;
		cpu_wide += event->cgroup && !shares_cgroup(list, i);
		if (event->copies == COPIES_APART)
			copiers += event->cpus.count * (event->cpu_wide ? 1 : tid_count);
	}
	size_t needed = cpu_wide + opener->per_thread * tid_count;

	opener->has_copiers = !reserve_descriptors(counters, needed + copiers, err);
	if (opener->has_copiers)
		return 0;
	if (reserve_descriptors(counters, needed, err))
		return -1;
	return plan_notice(
		counters->plan, err, PREC_KIND(fallback), "descriptors",
		"stacks follow frame pointers, since copying them at each hit takes %zu more descriptors; raise `ulimit -n`",
		copiers);
}

/* An event that rec added by itself, and that did not open, is best not mentioned again. */
static void forget_unopened_extras(struct counters *counters)
{
	struct event_list *list = &counters->plan->events;
	struct event_open_state *states = counters->opener->states;

	for (size_t i = list->count; i--;) {
		if (!list->items[i].unsupported ||
		    !(list->items[i].off_cpu || list->items[i].lookout))
			continue;
		event_list_remove(list, i);
		memmove(&states[i], &states[i + 1], (list->count - i) * sizeof(*states));
		counters->opener->state_count--;
		for (size_t j = 0; j < counters->count; j++)
			counters->items[j].event -= counters->items[j].event > i;
	}
}

int counters_open(struct counters *counters, struct event_plan *plan, const pid_t *tids,
		  size_t tid_count, struct prec_error *err)
{
	size_t gone = 0;

	*counters = (struct counters){ .plan = plan, .paused = plan->options->delay_ms != 0 };
	if (create_opener(counters, tid_count, err) || open_cgroups(counters, err) ||
	    open_events(counters, -1, NULL, err) == FAILED)
		return -1;
	close_cgroups(counters->opener);
	for (size_t i = 0; i < tid_count; i++) {
		enum outcome outcome = open_events(counters, tids[i], NULL, err);

		if (outcome == FAILED)
			return -1;
		gone += outcome == THREAD_GONE;
	}
	if (tid_count && gone == tid_count)
		return prec_fail(
			err, PREC_ERROR_SYSTEM,
			"none of the threads to be watched is still there, or may be watched");
	if (!counters->count && !plan->options->stat)
		return prec_fail(err, PREC_ERROR_SYSTEM,
				 "none of the CPUs to be watched is online");
	forget_unopened_extras(counters);
	return 0;
}

int counters_add_cpu(struct counters *counters, struct cpu cpu, const struct pid_set *tids,
		     struct prec_error *err)
{
	size_t first = counters->count;
	bool failed = open_cgroups(counters, err) || open_events(counters, -1, &cpu, err) == FAILED;

	close_cgroups(counters->opener);
	for (size_t i = 0; !failed && i < tids->count; i++)
		failed = open_events(counters, tids->items[i], &cpu, err) == FAILED;
	if (failed)
		counters_drop_from(counters, first);
	for (size_t i = 0; i < first; i++)
		counters->items[i].is_dead |= counters->items[i].cpu.number == cpu.number &&
					      counters->items[i].tid < 0 &&
					      !counters_event(counters, i)->is_uncore;
	return failed ? -1 : 0;
}

void counters_deinit(struct counters *counters)
{
	if (counters->opener) {
		counters_drop_from(counters, 0);
		close_cgroups(counters->opener);
		free(counters->opener->states);
	}
	anchors_deinit(&counters->anchors);
	free(counters->opener);
	free(counters->items);
	*counters = (struct counters){ 0 };
}
