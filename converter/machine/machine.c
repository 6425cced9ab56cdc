/* Follows processes, threads and their names through fork, exec, exit and the reuse of ids. */
#include "converter/machine/internal.h"

#include <stdlib.h>

/* Records of different CPUs are stamped only nearly in order, but never this far out of it. */
#define AFTERLIFE_NS 1000000000

static uint64_t both_ids(int32_t pid, int32_t tid)
{
	return (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid;
}

static bool remember(struct prec_map *map, uint64_t key, void *pointer)
{
	uint64_t *slot = prec_map_insert(map, key);

	if (slot)
		*slot = (uintptr_t)pointer;
	return slot != NULL;
}

static struct process *find_process(const struct machine *machine, int32_t pid)
{
	return prec_map_pointer(prec_map_find(&machine->process_by_pid, (uint32_t)pid));
}

static struct task *find_thread(const struct machine *machine, int32_t pid, int32_t tid)
{
	return prec_map_pointer(prec_map_find(&machine->thread_by_both, both_ids(pid, tid)));
}

struct task *machine_find_thread(const struct machine *machine, int32_t tid)
{
	return prec_map_pointer(prec_map_find(&machine->thread_by_tid, (uint32_t)tid));
}

static void rename_thread(struct task *thread, const char *comm)
{
	thread->comm = comm;
	if (comm)
		thread->last_comm = comm;
}

static void end_thread(struct task *thread, uint64_t time_ns)
{
	struct process *process = thread->process;

	if (thread->exited)
		return;
	thread->exited = true;
	thread->end_ns = time_ns;
	if (!--process->live_threads) {
		process->ended = true;
		process->end_ns = time_ns;
	}
}

/* Begin an image, which ends any other that has its pid. NULL if memory ran out. */
static struct process *add_process(struct machine *machine, int32_t pid, uint64_t time_ns)
{
	struct process *previous = find_process(machine, pid);

	if (!prec_grow(machine->processes, machine->process_capacity, machine->process_count + 1))
		return NULL;
	struct process *process = calloc(1, sizeof(*process));

	if (!process)
		return NULL;
	machine->processes[machine->process_count++] = process;
	process->number = (uint32_t)machine->process_count;
	process->pid = pid;
	process->start_ns = time_ns;
	for (struct task *thread = previous ? previous->threads : NULL; thread;
	     thread = thread->next)
		end_thread(thread, time_ns);
	return remember(&machine->process_by_pid, (uint32_t)pid, process) ? process : NULL;
}

/* Begin a thread, which ends any other of this process that has its tid. NULL likewise. */
static struct task *add_thread(struct machine *machine, struct process *process, int32_t tid,
			       uint64_t time_ns)
{
	if (!process ||
	    !prec_grow(machine->threads, machine->thread_capacity, machine->thread_count + 1))
		return NULL;
	struct task *previous = find_thread(machine, process->pid, tid);
	struct task *thread = calloc(1, sizeof(*thread));

	if (!thread)
		return NULL;
	machine->threads[machine->thread_count++] = thread;
	thread->number = (uint32_t)machine->thread_count;
	thread->pid = process->pid;
	thread->tid = tid;
	thread->process = process;
	thread->previous_holder = machine_find_thread(machine, tid);
	thread->start_ns = time_ns;
	thread->next = process->threads;
	process->threads = thread;
	/* It may have seemed to end, when the last of the threads that were known did. */
	process->live_threads++;
	process->ended = false;
	process->end_ns = TIME_UNKNOWN;
	if (tid == process->pid)
		process->main_thread = thread;
	if (previous)
		end_thread(previous, time_ns);
	if (!tid)
		rename_thread(thread, "swapper");
	thread->announced = tid == 0 || tid == -1;
	if (!remember(&machine->thread_by_both, both_ids(process->pid, tid), thread) ||
	    !remember(&machine->thread_by_tid, (uint32_t)tid, thread))
		return NULL;
	return thread;
}

static bool is_long_gone(const struct task *thread, uint64_t time_ns)
{
	return thread->exited && thread->end_ns != TIME_UNKNOWN && time_ns > thread->end_ns &&
	       time_ns - thread->end_ns > AFTERLIFE_NS;
}

struct task *machine_thread(struct machine *machine, int32_t pid, int32_t tid, uint64_t time_ns,
			    struct prec_error *err)
{
	struct task *thread = find_thread(machine, pid, tid);

	if (thread && !is_long_gone(thread, time_ns))
		return thread;
	struct process *process = find_process(machine, pid);

	if (!process || (thread && process->ended))
		process = add_process(machine, pid, TIME_UNKNOWN);
	thread = add_thread(machine, process, tid, TIME_UNKNOWN);
	if (!thread)
		(void)prec_fail_memory(err);
	return thread;
}

/* A record that describes what was running already does not tell when that began. */
static uint64_t start_time(const struct prec_record *record)
{
	bool describes = record->restated || (record->misc & PERF_RECORD_MISC_FORK_EXEC);

	return describes ? TIME_UNKNOWN : record->time;
}

static struct process *fork_process(struct machine *machine, const struct prec_record *record)
{
	const struct prec_sideband *fork = &record->sideband;
	struct process *parent = fork->ppid != fork->pid ? find_process(machine, fork->ppid) : NULL;
	struct process *child = add_process(machine, fork->pid, start_time(record));

	if (!child || !parent)
		return child;
	child->parent = parent;
	if (!(record->misc & PERF_RECORD_MISC_FORK_EXEC)) {
		child->space = space_share(parent->space);
		child->borrows_space = true;
		child->borrowed_ns = parent->borrows_space ? parent->borrowed_ns : child->start_ns;
		child->is_32_bit = parent->is_32_bit;
	}
	return child;
}

static int apply_fork(struct machine *machine, const struct prec_record *record,
		      struct prec_error *err)
{
	const struct prec_sideband *fork = &record->sideband;
	bool describes = record->misc & PERF_RECORD_MISC_FORK_EXEC;
	struct task *thread = find_thread(machine, fork->pid, fork->tid);
	const struct task *creator = find_thread(machine, fork->ppid, fork->ptid);

	/* A task outside the recorder's pid namespace has id 0, as the idle task does. */
	if (!fork->tid)
		return 0;
	/* Old versions of perf mark a description only by giving it no time. */
	if (thread && !thread->exited && (describes || !record->time)) {
		thread->announced = true;
		return 0;
	}
	struct process *process = find_process(machine, fork->pid);
	/* A description may list a thread before its leader. */
	bool awaits_leader = describes && process && !process->ended && !process->main_thread;

	if (fork->tid == fork->pid && !awaits_leader)
		process = fork_process(machine, record);
	else if (!process)
		process = add_process(machine, fork->pid, TIME_UNKNOWN);
	thread = add_thread(machine, process, fork->tid, start_time(record));
	if (!thread)
		return prec_fail_memory(err);
	thread->announced = true;
	if (creator && creator->tid && !describes)
		rename_thread(thread, creator->comm);
	return 0;
}

static struct task *apply_exec(struct machine *machine, const struct prec_record *record,
			       struct prec_error *err)
{
	const struct process *previous = find_process(machine, record->sideband.pid);
	bool replaces = previous && !previous->ended;

	if (replaces && previous->main_thread)
		machine->samples_entering_exec += previous->main_thread->early_samples;
	struct process *process = add_process(machine, record->sideband.pid, record->time);
	struct task *thread = add_thread(machine, process, record->sideband.tid, record->time);

	if (!thread) {
		(void)prec_fail_memory(err);
		return NULL;
	}
	process->parent = replaces ? previous : NULL;
	return thread;
}

static int apply_comm(struct machine *machine, const struct prec_record *record,
		      struct prec_error *err)
{
	const struct prec_sideband *comm = &record->sideband;
	bool is_exec = (record->misc & PERF_RECORD_MISC_COMM_EXEC) && !record->restated;

	if (!comm->tid)
		return 0;
	struct task *thread =
		is_exec ? apply_exec(machine, record, err)
			: machine_thread(machine, comm->pid, comm->tid, record->time, err);

	if (!thread)
		return -1;
	const char *name = prec_intern_text(&machine->texts, comm->name);

	if (!name)
		return prec_fail_memory(err);
	thread->announced = true;
	thread->last_comm = name;
	if (!machine->open_holes)
		rename_thread(thread, name);
	return 0;
}

static void apply_exit(struct machine *machine, const struct prec_record *record)
{
	struct task *thread = find_thread(machine, record->sideband.pid, record->sideband.tid);

	if (thread && thread->tid)
		end_thread(thread, record->time);
}

/* Any thread may have been renamed, or have called exec, in the records that are lost. */
static int begin_hole(struct machine *machine, uint64_t time_ns, struct prec_error *err)
{
	if (machine->open_holes++)
		return 0;
	for (size_t i = 0; i < machine->thread_count; i++)
		if (machine->threads[i]->tid)
			rename_thread(machine->threads[i], NULL);
	return machine_forget_mappings(machine, time_ns, err);
}

int machine_apply(struct machine *machine, const struct prec_record *record, struct prec_error *err)
{
	switch (record->type) {
	case PERF_RECORD_FORK:
		return apply_fork(machine, record, err);
	case PERF_RECORD_COMM:
		return apply_comm(machine, record, err);
	case PERF_RECORD_EXIT:
		apply_exit(machine, record);
		return 0;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return machine_apply_mmap(machine, record, err);
	case PERF_RECORD_KSYMBOL:
		return machine_apply_ksymbol(machine, record, err);
	case PREC_RECORD_GAP_BEGIN:
		return begin_hole(machine, record->time, err);
	case PREC_RECORD_GAP_END:
		machine->open_holes -= machine->open_holes > 0;
		return 0;
	default:
		return 0;
	}
}

void machine_free(struct machine *machine)
{
	for (size_t i = 0; i < machine->process_count; i++) {
		space_release(machine->processes[i]->space);
		free(machine->processes[i]);
	}
	for (size_t i = 0; i < machine->thread_count; i++)
		free(machine->threads[i]);
	for (size_t i = 0; i < machine->mapping_count; i++)
		free(machine->mappings[i]);
	free(machine->processes);
	free(machine->threads);
	free(machine->mappings);
	space_release(machine->kernel);
	prec_map_free(&machine->process_by_pid);
	prec_map_free(&machine->thread_by_tid);
	prec_map_free(&machine->thread_by_both);
	prec_intern_free(&machine->texts);
}
