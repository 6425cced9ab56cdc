#include "recorder/interpreters/interpreters.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "libformat/record/record.h"
#include "recorder/bpf/programs/gate.bpf.inc"
#include "recorder/capture/binaries.h"
#include "recorder/probe/programs.h"

/*
 * The kernel drops a hit that has a program if it interrupts another program. So only tracepoints
 * that no interrupt can hit get one.
 */
static bool is_hit_by_tasks_alone(const char *tracepoint)
{
	static const char *const starts[] = { "syscalls:",
					      "raw_syscalls:",
					      "sched:sched_switch",
					      "sched:sched_process_e",
					      "sched:sched_process_fork",
					      "exceptions:page_fault_user" };

	for (size_t i = 0; tracepoint && i < PREC_COUNT_OF(starts); i++)
		if (prec_starts_with(tracepoint, starts[i]))
			return true;
	return false;
}

enum walk_trigger interpreters_trigger(const struct event *event)
{
	const struct prec_attr *attr = &event->attr;

	if (!attr->sample_period || !(attr->sample_type & PERF_SAMPLE_CALLCHAIN) ||
	    (attr->exclude_callchain_user && !event->copies) || event->unsupported)
		return TRIGGER_COUNT;
	if (event->is_probe)
		return event->defined_id && event_is_uprobe(event) ? AT_UPROBES : TRIGGER_COUNT;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return is_hit_by_tasks_alone(event->tracepoint) ? AT_TRACEPOINTS : TRIGGER_COUNT;
	/* With a program, arm64 may not step past a breakpoint. */
	return attr->type == PERF_TYPE_BREAKPOINT ? TRIGGER_COUNT : AT_SAMPLES;
}

/* By its words, or by its first line if it is a script. Many of those begin with `env`. */
static bool is_likely_python(char **command)
{
	char path[PATH_MAX];

	if (!command || !*command)
		return false;
	for (char **word = command; *word; word++)
		if (strstr(*word, "python") || strstr(*word, ".py"))
			return true;
	return program_locate(*command, path) &&
	       (strstr(path, "python") ||
		(!strcmp(basename(path), "env") && strcmp(basename(*command), "env") != 0));
}

static int load_gate(struct interpreters *all, struct prec_error *err)
{
	if (!proc_is_ours())
		return prec_fail(err, PREC_ERROR_SYSTEM,
				 "/proc is missing or is another pid namespace's");
	if (bpf_object_open(&all->gate, BPF_IMAGE(gate_bpf), err))
		return -1;
	all->gate_program = bpf_object_load(&all->gate, "gate", BPF_PROG_TYPE_PERF_EVENT, err);
	return all->gate_program < 0 ? -1 : 0;
}

int interpreters_init(struct interpreters *all, struct event_plan *plan, struct counters *counters,
		      struct store_queue *queue, struct prec_error *err)
{
	const struct rec_options *options = plan->options;
	struct event_list *list = &plan->events;
	struct prec_error refusal;
	unsigned triggers = 0;

	for (size_t i = 0; i < list->count; i++)
		triggers |= 1U << interpreters_trigger(&list->items[i]);
	if (triggers == 1U << TRIGGER_COUNT || options->no_python)
		return 0;
	all->counters = counters;
	all->numbers.queue = queue;
	all->chain.big_endian = all->joined.big_endian = PREC_HOST_BIG_ENDIAN;
	bool is_refused = load_gate(all, &refusal);

	for (struct event *event = list->items; event < list->items + list->count; event++)
		if (!is_refused && interpreters_trigger(event) == AT_SAMPLES && !event->cpu_wide)
			event->program = all->gate_program;
	if (scout_create(triggers, is_refused ? &refusal : NULL, &all->scout, err))
		return -1;
	/* Its first frames would come before the walker had been loaded. */
	if (!is_refused && is_likely_python(options->command))
		return scout_prepare(all->scout, err);
	return 0;
}

void interpreters_deinit(struct interpreters *all)
{
	scout_destroy(all->scout);
	bpf_object_close(&all->gate);
	for (size_t i = 0; i < all->cpu_count; i++)
		walks_close(&all->cpus[i]);
	free(all->cpus);
	frames_deinit(&all->numbers);
	free(all->blocked);
	prec_buf_free(&all->chain);
	prec_buf_free(&all->joined);
	*all = (struct interpreters){ 0 };
}

int interpreters_see(struct interpreters *all, const struct prec_events *events,
		     struct prec_bytes records, struct prec_error *err)
{
	struct prec_header header;
	struct prec_record record;

	for (size_t at = 0; all->scout && at < records.size; at += header.size) {
		header = prec_header_load(records.data + at, PREC_HOST_BIG_ENDIAN);
		if (binaries_maps_user_code(header) &&
		    prec_record_parse(events, records.data + at, &record) == PREC_PARSED &&
		    record.sideband.pid > 0 && scout_ask(all->scout, &record.sideband, err))
			return -1;
	}
	return 0;
}

static int open_cpu(struct interpreters *all, struct cpu cpu, struct prec_error *err)
{
	if ((size_t)cpu.number >= all->cpu_count)
		return 0;
	struct cpu_walks *walks = &all->cpus[cpu.number];

	if (walks_open(walks, cpu, &all->counters->plan->events.items[0].attr, all->ring_bytes,
		       err))
		return -1;
	return bpf_object_set(&all->walker->object, "events", cpu.number, &walks->fd, err);
}

/* The rings are halved until all fit in the memory that this user may lock. */
static int open_cpus(struct interpreters *all, struct prec_error *err)
{
	const struct cpu_map *online = &all->counters->plan->online;

	for (all->ring_bytes = WALK_RING_BYTES;; all->ring_bytes /= 2) {
		size_t opened = 0;

		while (opened < online->count && !open_cpu(all, online->cpus[opened], err))
			opened++;
		if (opened == online->count || all->ring_bytes == LEAST_WALK_RING_BYTES)
			return opened == online->count ? 0 : -1;
		for (size_t i = 0; i < all->cpu_count; i++) {
			bpf_object_remove(&all->walker->object, "events", i);
			walks_close(&all->cpus[i]);
		}
	}
}

static uint64_t tracepoint_of(const struct event *event)
{
	return event->defined_id ? event->defined_id : event->attr.config;
}

/* A tracepoint runs its programs once for all its events. */
static int attach(struct interpreters *all, struct event *event, struct prec_error *err)
{
	struct counters *counters = all->counters;
	const struct event *first = counters->plan->events.items;
	enum walk_trigger trigger = interpreters_trigger(event);

	if (trigger == TRIGGER_COUNT || event->program)
		return 0;
	if (trigger != AT_SAMPLES) {
		for (const struct event *other = first; other < event; other++)
			if (interpreters_trigger(other) == trigger &&
			    tracepoint_of(other) == tracepoint_of(event))
				return 0;
		return bpf_object_run(&all->walker->object, all->walker->programs[trigger],
				      tracepoint_of(event), err);
	}
	event->program = all->gate_program;
	for (size_t i = 0; i < counters->count; i++)
		if (counters_event(counters, i) == event &&
		    ioctl(counters->items[i].fd, PERF_EVENT_IOC_SET_BPF, event->program))
			return prec_fail_os(err, errno, "cannot give %s a BPF program",
					    event->name);
	return 0;
}

static int begin_walking(struct interpreters *all, struct prec_error *err)
{
	struct event_plan *plan = all->counters->plan;
	const int *program = &all->walker->programs[AT_SAMPLES];
	unsigned cpu_count = cpu_count_possible();

	all->cpus = calloc(cpu_count, sizeof(*all->cpus));
	if (!all->cpus)
		return prec_fail_memory(err);
	all->cpu_count = cpu_count;
	if (open_cpus(all, err))
		return -1;
	for (size_t i = 0; i < plan->events.count; i++)
		if (attach(all, &plan->events.items[i], err))
			return -1;
	return *program ? bpf_object_set(&all->gate, "walker", 0, program, err) : 0;
}

static int do_without(struct interpreters *all, const struct prec_error *why,
		      struct prec_error *err)
{
	return plan_notice(all->counters->plan, err, PREC_KIND(no_python_frames), "",
			   "stacks may lack Python frames: %s", why->cause);
}

int interpreters_catch_up(struct interpreters *all, bool waits, struct prec_error *err)
{
	bool was_walking = all->walker;
	struct prec_error why;

	if (!all->scout)
		return 0;
	if (waits)
		scout_await(all->scout);
	if (scout_report(all->scout, all->counters->plan, &all->walker, err))
		return -1;
	return all->walker && !was_walking && begin_walking(all, &why) ? do_without(all, &why, err)
								       : 0;
}

int interpreters_add_cpu(struct interpreters *all, struct cpu cpu, struct prec_error *err)
{
	struct prec_error why;

	return open_cpu(all, cpu, &why) ? do_without(all, &why, err) : 0;
}

void interpreters_prepare_poll(const struct interpreters *all, struct pollfd *fds)
{
	*fds++ = (struct pollfd){ all->scout ? scout_descriptor(all->scout) : -1, POLLIN, 0 };
	for (size_t i = 0; i < all->cpu_count; i++)
		fds[i] = (struct pollfd){ all->cpus[i].fd ? all->cpus[i].fd : -1, POLLIN, 0 };
}

int interpreters_take_walks(struct interpreters *all, uint64_t watermark, struct prec_error *err)
{
	for (size_t i = 0; i < all->cpu_count; i++)
		if (walks_take(&all->cpus[i], i, &all->numbers, watermark, &all->lost, err))
			return -1;
	return 0;
}

int interpreters_finish(struct interpreters *all, struct prec_error *err)
{
	struct frame_walker *unused;

	if (!all->scout)
		return 0;
	scout_await(all->scout);
	if (scout_report(all->scout, all->counters->plan, &unused, err))
		return -1;
	if (!all->lost)
		return 0;
	return plan_notice(
		all->counters->plan, err, PREC_KIND(no_python_frames), "lost",
		"up to %" PRIu64
		" samples have no Python frames, as rec could not take or keep them all; lower the rate",
		all->lost);
}
