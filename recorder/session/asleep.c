/* A thread that is blocked when the events come on writes no record until it wakes, if ever. */
#include "recorder/session/session.h"
#include "recorder/system/cgroup.h"

/* Those that would write a record if they woke. */
static int list_candidates(const struct rec_session *s, struct pid_set *out, struct prec_error *err)
{
	const struct event_list *events = &s->plan->events;
	bool at_start = !s->was_paused;

	for (size_t i = 0; i < events->count; i++) {
		const struct event *event = &events->items[i];

		if (event->attr.context_switch &&
		    (event->cgroup ? cgroup_list_threads(event->cgroup, out, err)
				   : session_list_threads(s, at_start, out, err)))
			return -1;
	}
	pid_set_sort(out);
	return 0;
}

static bool is_watched(const struct event_list *events, struct cpu cpu)
{
	for (const struct event *event = events->items; event < events->items + events->count;
	     event++)
		if (event->attr.context_switch && (cpu_map_find(&event->cpus, cpu, NULL) ||
						   cpu_map_find(&event->cpus, CPU_ANY, NULL)))
			return true;
	return false;
}

static int look_at(struct rec_session *s, pid_t tid, uint64_t since, struct prec_error *err)
{
	struct prec_sample sample;
	struct task_stat task;

	if (tid <= 0 || !proc_read_stat(tid, false, &task) ||
	    !is_watched(&s->plan->events, (struct cpu){ task.cpu }) ||
	    !sleeper_read(&s->sleepers, tid, &sample))
		return 0;
	struct prec_sideband wait = { .time = sample.time++,
				      .pid = sample.pid,
				      .tid = tid,
				      .value = since,
				      .flags = PREC_WAITING_FOUND };

	sample.cpu = task.cpu;
	if (drain_synthesize(&s->drain, PREC_RECORD_WAITING, &wait, NULL, err))
		return -1;
	return sample.ip ? drain_send_sleeper(&s->drain, &s->sleepers, &sample, err) : 0;
}

int session_find_sleepers(struct rec_session *s, uint64_t since, struct prec_error *err)
{
	struct pid_set threads = { 0 };

	if (!s->sleepers.attr || !proc_is_ours())
		return 0;
	int result = list_candidates(s, &threads, err);

	for (size_t i = 0; !result && i < threads.count; i++) {
		/* The pruner must know each mapping that there is by now. */
		if (i % TASKS_A_ROUND == 0)
			result = drain_round(&s->drain, err);
		if (!result)
			result = look_at(s, threads.items[i], since, err);
	}
	pid_set_free(&threads);
	return result;
}
