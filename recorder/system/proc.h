/* What /proc says about tasks. Any task can vanish between two reads, which is never an error. */
#pragma once

#include <sys/types.h>

#include "libformat/base/buf.h"
#include "libformat/record/sideband.h"

/* No process is taken to have more ancestors. Pids that are reused can make a circle of them. */
#define MAX_GENERATIONS 256

/* A zeroed set is empty. */
struct pid_set {
	pid_t *items; /* Ascending and without repeats after pid_set_sort(). */
	size_t count, capacity;
};

int pid_set_add(struct pid_set *set, pid_t pid, struct prec_error *err);
void pid_set_sort(struct pid_set *set);
bool pid_set_has(const struct pid_set *sorted, pid_t pid);
void pid_set_free(struct pid_set *set);

/* False if /proc is absent, or belongs to another pid namespace and numbers tasks otherwise. */
bool proc_is_ours(void);

/* False in any pid namespace but the first. */
bool proc_sees_every_task(void);

/* These two append to @out. */
int proc_list_processes(struct pid_set *out, struct prec_error *err);
int proc_list_threads(pid_t pid, struct pid_set *out, struct prec_error *err);

/*
 * Fill the empty @out with the processes that descend from those of the threads @roots, sorted.
 * The roots are not among them, and nor are rec and what descends from it.
 */
int proc_list_descendants(const struct pid_set *roots, struct pid_set *out, struct prec_error *err);

/* From /proc/TID/task/TID/stat, or for the whole process from /proc/PID/stat. */
struct task_stat {
	char comm[64];
	char state;
	pid_t parent;
	long threads;
	int cpu; /* On which it last ran. */
	uint64_t user_ns, system_ns;
	uint64_t children_user_ns, children_system_ns; /* Of those that it has waited for. */
	uint64_t start_ns;			       /* On CLOCK_BOOTTIME. */
	/* Where its code and its arguments lie. The last is 0 if rec may not know. */
	uint64_t code, code_end, arguments;
};

/* False if the task has gone. */
bool proc_read_stat(pid_t tid, bool whole_process, struct task_stat *ret);

/* Whether its program is an ELF file of 32 bits. */
bool proc_is_32_bit(pid_t tid);

/* False only if the kernel says that these threads have none. */
bool proc_may_have_children(const struct pid_set *threads);

/* The text after "KEY:" in the text of a status file, or "". */
const char *proc_status_field(const char *status, const char *key);

/* The process that a thread belongs to, or 0 if it has gone. */
pid_t proc_process_of(pid_t tid);

/* A line of /proc/PID/maps, without its line end. The result borrows from it. */
bool proc_parse_mapping(char *line, struct prec_sideband *ret);
