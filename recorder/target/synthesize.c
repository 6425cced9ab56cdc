#include "recorder/target/synthesize.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "recorder/system/cgroup.h"
#include "recorder/system/clock.h"
#include "recorder/system/pseudofs.h"

#define MAX_MAPS_BYTES (1u << 30)
#define MAX_LISTINGS 8

static void add_record_at(struct synthesizer *synth, uint32_t type, uint16_t misc,
			  const struct prec_sideband *body, uint64_t time)
{
	struct prec_sample trailer = { .pid = body->pid, .tid = body->tid, .time = time };

	/* A path too long for a record leaves its mapping out, as unknown. */
	prec_sideband_write(type, misc, body, synth->attr, &trailer, &synth->records);
}

void synthesize_record(struct synthesizer *synth, uint32_t type, uint16_t misc,
		       const struct prec_sideband *body)
{
	add_record_at(synth, type, misc, body, synth->time);
}

/*
 * A thread's own FORK may be in a ring, where it takes the name of a creator that has gone unseen.
 * So its name is given again for the time at which it was @listed. False if it has gone itself.
 */
static bool add_thread(struct synthesizer *synth, pid_t pid, pid_t tid, uint64_t listed)
{
	struct task_stat task;

	if (!proc_read_stat(tid, false, &task))
		return false;
	pid_t creator = tid == pid ? task.parent : pid;
	struct prec_sideband body = {
		.pid = pid, .tid = tid, .ppid = creator, .ptid = creator, .time = synth->time
	};

	synthesize_record(synth, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, &body);
	body.name = task.comm;
	synthesize_record(synth, PERF_RECORD_COMM, 0, &body);
	if (tid != pid && listed > synth->time)
		add_record_at(synth, PERF_RECORD_COMM, 0, &body, listed);
	return true;
}

/* A thread that has gone may have started others, so list them until none has. */
static int add_threads(struct synthesizer *synth, pid_t pid, struct pid_set *threads,
		       struct prec_error *err)
{
	bool complete = false;

	add_thread(synth, pid, pid, 0);
	for (int listing = 0; !complete && listing < MAX_LISTINGS; listing++) {
		uint64_t now = record_clock_ns();

		threads->count = 0;
		if (proc_list_threads(pid, threads, err))
			return -1;
		complete = true;
		for (size_t i = 0; i < threads->count; i++) {
			pid_t tid = threads->items[i];

			if (tid != pid &&
			    (!synth->only_threads || pid_set_has(synth->only_threads, tid)))
				complete &= add_thread(synth, pid, tid, now);
		}
	}
	return 0;
}

static void add_mappings(struct synthesizer *synth, pid_t pid, char *maps)
{
	for (char *line; (line = strsep(&maps, "\n"));) {
		struct prec_sideband body;
		uint16_t misc = PERF_RECORD_MISC_USER;

		if (!proc_parse_mapping(line, &body))
			continue;
		if (!(body.prot & PROT_EXEC)) {
			if (!synth->data_mappings)
				continue;
			misc |= PERF_RECORD_MISC_MMAP_DATA;
		}
		body.pid = body.tid = pid;
		synthesize_record(synth, PERF_RECORD_MMAP2, misc, &body);
	}
}

/* A thread that has exited has no mappings to show, even the first: ask each in turn. */
static int add_address_space(struct synthesizer *synth, pid_t pid, const struct pid_set *threads,
			     struct prec_error *err)
{
	struct prec_buf maps = { 0 };
	int result = 0;

	for (size_t i = 0; i < threads->count; i++) {
		pid_t tid = threads->items[i];

		maps.size = 0;
		int cause = pseudofs_read_all(&maps, MAX_MAPS_BYTES, AT_FDCWD,
					      "/proc/%d/task/%d/maps", pid, tid)
				    ? 0
				    : errno;

		if (cause == ENOENT || cause == ESRCH || (!cause && !maps.size))
			continue;
		if (cause == EACCES || cause == EPERM)
			synth->hidden++;
		else if (cause)
			result = prec_fail_os(err, cause, "cannot read /proc/%d/task/%d/maps", pid,
					      tid);
		else
			add_mappings(synth, pid, (char *)maps.data);
		break;
	}
	prec_buf_free(&maps);
	return result;
}

int synthesize_process(struct synthesizer *synth, pid_t pid, struct prec_error *err)
{
	struct pid_set threads = { 0 };
	int result = add_threads(synth, pid, &threads, err);

	if (!result)
		result = add_address_space(synth, pid, &threads, err);
	pid_set_free(&threads);
	return !result && synth->records.failed ? prec_fail_memory(err) : result;
}

static int add_cgroup(void *synth, const char *path, uint64_t id, struct prec_error *err)
{
	(void)err;
	synthesize_record(synth, PERF_RECORD_CGROUP, 0,
			  &(struct prec_sideband){ .id = id, .name = path });
	return 0;
}

int synthesize_cgroups(struct synthesizer *synth, struct prec_error *err)
{
	if (cgroup_walk(add_cgroup, synth, err))
		return -1;
	return synth->records.failed ? prec_fail_memory(err) : 0;
}
