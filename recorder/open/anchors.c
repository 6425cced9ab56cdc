#include "recorder/open/anchors.h"

#include <errno.h>
#include <unistd.h>

#include "recorder/system/clock.h"
#include "recorder/system/perf_event.h"

#define WHEN_MISSED                                                                               \
	"before Linux 6.12, the kernel can drop a uprobe from a new process when one of its own " \
	"threads or children exits"

static bool needs_anchor(const struct event *event)
{
	return event->defined_id && event_follows_tasks(event) && event_is_uprobe(event);
}

size_t anchors_per_thread(const struct event_plan *plan)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->events.count; i++)
		count += needs_anchor(&plan->events.items[i]);
	return count;
}

static uint64_t key_of(pid_t tid, size_t event)
{
	return (uint64_t)tid << 32 | event;
}

/* Returns 0, or an errno. */
static int hold(struct probe_anchors *anchors, struct prec_attr attr, pid_t tid, size_t event)
{
	if (prec_map_find(&anchors->descriptors, key_of(tid, event)))
		return 0;
	attr.size = PREC_ATTR_MIN_BYTES;
	attr.disabled = attr.exclude_kernel = true;
	int fd = kernel_open(&attr, tid, CPU_ANY, -1, 0);

	if (fd < 0)
		return -fd;
	uint64_t *slot = prec_map_insert(&anchors->descriptors, key_of(tid, event));

	if (!slot) {
		close(fd);
		return ENOMEM;
	}
	*slot = (uint64_t)fd;
	return 0;
}

/* A thread that has gone, or that cannot be watched, is for others to notice. */
static int anchor(struct probe_anchors *anchors, const struct event_plan *plan, pid_t tid,
		  bool is_target, struct prec_error *err)
{
	bool is_held = true;

	for (size_t i = 0; i < plan->events.count; i++) {
		const struct event *event = &plan->events.items[i];
		struct prec_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					  .config = event->defined_id };

		is_held &= !needs_anchor(event) || !hold(anchors, attr, tid, i);
	}
	if (!is_held)
		return 0;
	uint64_t *time = prec_map_insert(&anchors->times, (uint32_t)tid);

	if (time)
		*time = is_target ? 0 : record_clock_ns();
	return time ? 0 : prec_fail_memory(err);
}

int anchors_add(struct probe_anchors *anchors, struct event_plan *plan, pid_t tid,
		struct prec_error *err)
{
	const struct prec_attr no_swaps = { .type = PERF_TYPE_SOFTWARE,
					    .config = PERF_COUNT_SW_DUMMY,
					    .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID,
					    .inherit = true };

	if (!anchors_per_thread(plan))
		return 0;
	int error = anchors->follows_forks ? EINVAL : hold(anchors, no_swaps, tid, UINT32_MAX);

	if (error != EINVAL)
		return error == ENOMEM ? prec_fail_memory(err) : 0;
	anchors->follows_forks = true;
	if (plan->options->stat &&
	    plan_notice(plan, err, PREC_KIND(old_kernel), "uprobe",
			WHEN_MISSED "; if the command starts others, count with -a or -G"))
		return -1;
	return anchor(anchors, plan, tid, true, err);
}

static void release(struct probe_anchors *anchors, const struct event_plan *plan, pid_t tid)
{
	for (size_t i = 0; i < plan->events.count; i++) {
		const uint64_t *fd = prec_map_find(&anchors->descriptors, key_of(tid, i));

		if (fd)
			close((int)*fd);
		prec_map_remove(&anchors->descriptors, key_of(tid, i));
	}
}

int anchors_follow(struct probe_anchors *anchors, struct event_plan *plan,
		   const struct prec_record *record, struct prec_error *err)
{
	const struct prec_sideband *task = &record->sideband;

	if (record->type == PERF_RECORD_EXIT)
		release(anchors, plan, task->tid);
	if (record->type != PERF_RECORD_FORK)
		return 0;
	const uint64_t *since = prec_map_find(&anchors->times, (uint32_t)task->ppid);

	if ((!since || *since > record->sample.time) &&
	    plan_notice(plan, err, PREC_KIND(old_kernel), "uprobe",
			WHEN_MISSED ", so hits may be missing from the first milliseconds of one; "
				    "-a and -G miss none"))
		return -1;
	if (task->pid == task->ppid)
		return 0;
	prec_map_remove(&anchors->times, (uint32_t)task->pid);
	return anchor(anchors, plan, task->pid, false, err);
}

void anchors_deinit(struct probe_anchors *anchors)
{
	const struct prec_map_slot *slot;

	for (size_t position = 0; (slot = prec_map_next(&anchors->descriptors, &position));)
		close((int)slot->value);
	prec_map_free(&anchors->descriptors);
	prec_map_free(&anchors->times);
}
