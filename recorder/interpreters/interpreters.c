#include "recorder/interpreters/interpreters.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "libformat/record/interpreted.h"
#include "libformat/record/record.h"
#include "recorder/bpf/programs/gate.bpf.inc"
#include "recorder/capture/binaries.h"
#include "recorder/interpreters/blocked.h"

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

/* TRIGGER_COUNT if its samples get no frames. */
static enum walk_trigger trigger_of(const struct event *event)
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

static bool is_likely_python(const char *command)
{
	const char *name = basename(command), *suffix = strrchr(name, '.');

	return prec_starts_with(name, "python") || (suffix && !strcmp(suffix, ".py"));
}

int interpreters_init(struct interpreters *all, struct event_plan *plan, struct counters *counters,
		      struct store_queue *queue, struct prec_error *err)
{
	const struct rec_options *options = plan->options;
	struct event_list *list = &plan->events;
	struct prec_error refusal;
	unsigned triggers = 0;

	for (size_t i = 0; i < list->count; i++)
		triggers |= 1U << trigger_of(&list->items[i]);
	if (triggers == 1U << TRIGGER_COUNT || options->no_python || !proc_is_ours())
		return 0;
	all->counters = counters;
	all->numbers.queue = queue;
	all->chain.big_endian = all->joined.big_endian = PREC_HOST_BIG_ENDIAN;
	bool is_refused = bpf_object_open(&all->gate, BPF_IMAGE(gate_bpf), &refusal) ||
			  (all->gate_program = bpf_object_load(
				   &all->gate, "gate", BPF_PROG_TYPE_PERF_EVENT, &refusal)) < 0;

	for (struct event *event = list->items; event < list->items + list->count; event++)
		if (!is_refused && trigger_of(event) == AT_SAMPLES && !event->cpu_wide)
			event->program = all->gate_program;
	if (scout_create(triggers, is_refused ? &refusal : NULL, &all->scout, err))
		return -1;
	/* Its first frames would come before the walker had been loaded. */
	if (!is_refused && options->command && is_likely_python(options->command[0]))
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

	if (walks_open(walks, cpu, &all->counters->plan->events.items[0].attr, err))
		return -1;
	return bpf_object_set(&all->walker->object, "events", cpu.number, &walks->fd, err);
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
	enum walk_trigger trigger = trigger_of(event);

	if (trigger == TRIGGER_COUNT || event->program)
		return 0;
	if (trigger != AT_SAMPLES) {
		for (const struct event *other = first; other < event; other++)
			if (trigger_of(other) == trigger &&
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

	all->cpus = calloc(cpu_count_possible(), sizeof(*all->cpus));
	if (!all->cpus)
		return prec_fail_memory(err);
	all->cpu_count = cpu_count_possible();
	for (size_t i = 0; i < plan->online.count; i++)
		if (open_cpu(all, plan->online.cpus[i], err))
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

/* A whole stack copy can fill a record, and then gives way. */
static void put_joined(struct interpreters *all, struct prec_record *record,
		       struct prec_bytes entries)
{
	struct prec_sample *sample = &record->sample;
	struct prec_user_stack *stack = &sample->stack;

	all->chain.size = 0;
	prec_buf_u64(&all->chain, PREC_CONTEXT_INTERPRETED);
	prec_buf_put(&all->chain, entries.data, entries.size);
	prec_buf_words(&all->chain, sample->callchain);
	sample->callchain =
		(struct prec_words){ all->chain.data, all->chain.size / 8, PREC_HOST_BIG_ENDIAN };
	size_t excess = MAX(prec_sample_size(sample), PREC_MAX_RECORD_BYTES / 8 * 8) -
			PREC_MAX_RECORD_BYTES / 8 * 8;

	if (sample->fields & PERF_SAMPLE_STACK_USER && !stack->pruned.word_size &&
	    excess < stack->size) {
		stack->size -= excess;
		stack->used.size = MIN(stack->used.size, stack->size);
	}
	if (!all->chain.failed && prec_sample_write(sample, record->misc, &all->joined))
		return;
	prec_buf_put(&all->joined, record->bytes.data, record->bytes.size);
	all->lost++;
}

static struct prec_bytes entries_of(const struct interpreters *all,
				    const struct prec_record *record)
{
	if (record->type != PERF_RECORD_SAMPLE || record->sample.cpu >= all->cpu_count ||
	    trigger_of(&all->counters->plan->events.items[record->event]) == TRIGGER_COUNT)
		return (struct prec_bytes){ 0 };
	return walks_find(&all->cpus[record->sample.cpu], &record->sample);
}

static int hand_over(struct interpreters *all, struct prec_bytes *records, struct prec_error *err)
{
	*records = prec_buf_bytes(&all->joined);
	all->joined.size = 0;
	return all->joined.failed ? prec_fail_memory(err) : 0;
}

int interpreters_join(struct interpreters *all, const struct prec_events *events,
		      struct prec_bytes *records, struct prec_error *err)
{
	struct prec_record record;

	if (!all->numbers.rows.count)
		return 0;
	for (size_t at = 0; at < records->size; at += record.bytes.size) {
		struct prec_bytes entries = { 0 };

		if (prec_record_parse(events, records->data + at, &record) == PREC_PARSED)
			entries = entries_of(all, &record);
		if (entries.size)
			put_joined(all, &record, entries);
		else
			prec_buf_put(&all->joined, record.bytes.data, record.bytes.size);
	}
	return hand_over(all, records, err);
}

int interpreters_join_blocked(struct interpreters *all, const struct prec_events *events,
			      struct prec_bytes *bytes, struct prec_error *err)
{
	struct prec_buf entries = { .big_endian = PREC_HOST_BIG_ENDIAN };
	struct prec_record record;

	if (!all->walker || !bytes->size ||
	    prec_record_parse(events, bytes->data, &record) != PREC_PARSED ||
	    events->items[record.event].attr.exclude_callchain_user)
		return 0;
	if (!all->blocked && !(all->blocked = calloc(1, sizeof(*all->blocked))))
		return prec_fail_memory(err);
	if (!walker_find_image(all->walker, record.sample.tid, &all->blocked->image))
		return 0;
	blocked_walk(all->blocked, record.sample.tid);
	int result = frames_number(&all->numbers, all->cpu_count, &all->blocked->head,
				   all->blocked->words, &entries, err);

	if (!result && entries.size) {
		put_joined(all, &record, prec_buf_bytes(&entries));
		result = hand_over(all, bytes, err);
	}
	prec_buf_free(&entries);
	return result;
}

int interpreters_finish(struct interpreters *all, struct prec_error *err)
{
	struct loaded_walker *unused;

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
		" samples have no Python frames, as those came faster than rec could take them",
		all->lost);
}
