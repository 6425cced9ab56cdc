/*
 * CPUs that come online during the run. One that comes back, as all but the first do when a machine
 * wakes from sleep, has lost its CPU-wide counters. It may have been away only between two looks,
 * but its topology folder is then a new one.
 */
#include <sys/stat.h>

#include "libformat/cli/path.h"
#include "recorder/session/session.h"
#include "recorder/system/clock.h"

/* In the session's `cpus`, in place of the folder's inode number. */
#define OFFLINE UINT64_MAX

static uint64_t incarnation_of(const char *sysfs, struct cpu cpu)
{
	struct stat st;

	return stat(path_printf("%s/devices/system/cpu/cpu%d/topology", sysfs, cpu.number).text,
		    &st)
		       ? 0
		       : st.st_ino;
}

/* Counters that follow threads outlast their CPU's absence. */
static int open_on(struct rec_session *s, struct cpu cpu, bool is_new, struct prec_error *err)
{
	size_t first = s->counters.count;
	struct pid_set threads = { 0 };
	bool failed = cpu_map_add(&s->plan->online, cpu, err) || plan_place_again(s->plan, err) ||
		      (is_new && options_target_is_tasks(s->options) &&
		       session_list_threads(s, false, &threads, err)) ||
		      counters_add_cpu(&s->counters, cpu, &threads, err);

	pid_set_free(&threads);
	if (failed || s->options->stat || !rings_connect(&s->rings, err))
		return failed ? -1 : 0;
	if (s->rings.connected == first)
		counters_drop_from(&s->counters, first);
	return -1;
}

static int add_cpu(struct rec_session *s, struct cpu cpu, bool is_new, struct prec_error *err)
{
	size_t first = s->counters.count;
	struct prec_error refusal;

	if (open_on(s, cpu, is_new, &refusal) &&
	    plan_notice(s->plan, err, PREC_KIND(cpu_offline), path_printf("%d", cpu.number).text,
			"CPU %d came online, and is left out: %s", cpu.number, refusal.cause))
		return -1;
	if (s->counters.count > first && s->counters.has_started &&
	    plan_notice(s->plan, err, PREC_KIND(cpu_late), NULL,
			"a CPU came online, and up to half a second of what ran on it is missing"))
		return -1;
	if (store_add_counters(&s->store, &s->counters, first, err) ||
	    notes_connect(&s->notes, &s->counters, first, err) ||
	    interpreters_add_cpu(&s->interpreters, cpu, err) || counters_start(&s->counters, err))
		return -1;
	return drain_send_fact(&s->drain, PREC_FACT_CPU_COUNT, s->plan->online.count, err);
}

/* Threads may have run on the new CPUs already, and mapped files. */
static int catch_up(struct rec_session *s, struct prec_error *err)
{
	struct prec_sideband unseen = { .time = record_clock_ns() };

	if (drain_synthesize(&s->drain, PREC_RECORD_UNSEEN, &unseen, NULL, err) ||
	    session_describe(s, unseen.time, err))
		return -1;
	return drain_hurry(&s->drain, err);
}

static int look_at(struct rec_session *s, struct cpu cpu, struct prec_error *err)
{
	bool is_new = !cpu_map_find(&s->plan->online, cpu, NULL);
	bool was_seen = prec_map_find(&s->cpus, (uint64_t)cpu.number);
	uint64_t *known = prec_map_insert(&s->cpus, (uint64_t)cpu.number);
	uint64_t now = incarnation_of(s->options->sysfs, cpu);

	if (!known)
		return prec_fail_memory(err);
	bool has_come = is_new || (was_seen && *known != now);

	*known = now;
	return has_come ? add_cpu(s, cpu, is_new, err) : 0;
}

int session_follow_cpus(struct rec_session *s, struct prec_error *err)
{
	struct cpu_map online = { 0 };
	struct prec_map_slot *slot;
	struct prec_error unreadable;
	size_t counters = s->counters.count;
	int result = 0;

	if (cpu_map_online(s->options->sysfs, &online, &unreadable)) {
		cpu_map_deinit(&online);
		return 0;
	}
	for (size_t position = 0; (slot = prec_map_next(&s->cpus, &position));)
		if (!cpu_map_find(&online, (struct cpu){ (int)slot->key }, NULL))
			slot->value = OFFLINE;
	for (size_t i = 0; !result && i < online.count; i++)
		result = look_at(s, online.cpus[i], err);
	cpu_map_deinit(&online);
	return result || s->options->stat || s->counters.count == counters ? result
									   : catch_up(s, err);
}
