#include "recorder/system/proc.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/system/clock.h"
#include "recorder/system/pseudofs.h"

/* Fields of a stat file, numbered as in proc(5). */
enum {
	STAT_PARENT = 4,
	STAT_USER = 14,
	STAT_SYSTEM = 15,
	STAT_CHILDREN_USER = 16,
	STAT_CHILDREN_SYSTEM = 17,
	STAT_THREADS = 20,
	STAT_START = 22,
	STAT_CODE = 26,
	STAT_CODE_END = 27,
	STAT_CPU = 39,
	STAT_ARGUMENTS = 48,
};

int pid_set_add(struct pid_set *set, pid_t pid, struct prec_error *err)
{
	if (!prec_grow(set->items, set->capacity, set->count + 1))
		return prec_fail_memory(err);
	set->items[set->count++] = pid;
	return 0;
}

static int compare_pids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

void pid_set_sort(struct pid_set *set)
{
	size_t kept = 0;

	if (set->count)
		qsort(set->items, set->count, sizeof(pid_t), compare_pids);
	for (size_t i = 0; i < set->count; i++)
		if (!kept || set->items[i] != set->items[kept - 1])
			set->items[kept++] = set->items[i];
	set->count = kept;
}

bool pid_set_has(const struct pid_set *sorted, pid_t pid)
{
	return sorted->count &&
	       bsearch(&pid, sorted->items, sorted->count, sizeof(pid_t), compare_pids);
}

void pid_set_free(struct pid_set *set)
{
	free(set->items);
	*set = (struct pid_set){ 0 };
}

static int list_numbered(const char *path, struct pid_set *out, struct prec_error *err)
{
	DIR *folder = opendir(path);
	int result = 0;

	if (!folder && (errno == ENOENT || errno == ESRCH || errno == EACCES || errno == EPERM))
		return 0;
	if (!folder)
		return prec_fail_os(err, errno, "cannot list %s", path);
	for (const struct dirent *entry; !result && (entry = readdir(folder));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			result = pid_set_add(out, pid, err);
	}
	closedir(folder);
	return result;
}

int proc_list_processes(struct pid_set *out, struct prec_error *err)
{
	return list_numbered("/proc", out, err);
}

int proc_list_threads(pid_t pid, struct pid_set *out, struct prec_error *err)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return list_numbered(path, out, err);
}

static bool descends_from(pid_t pid, const struct pid_set *processes)
{
	struct task_stat task = { .parent = pid };

	for (int i = 0; i < MAX_GENERATIONS && task.parent > 0 && task.parent != getpid(); i++) {
		if (pid_set_has(processes, task.parent))
			return i > 0;
		if (!proc_read_stat(task.parent, false, &task))
			break;
	}
	return false;
}

/* Not every kernel lists a thread's children, and a list can skip one while another exits. */
int proc_list_descendants(const struct pid_set *roots, struct pid_set *out, struct prec_error *err)
{
	struct pid_set processes = { 0 }, threads = { 0 };
	size_t kept = 0;
	int result = 0;

	for (size_t i = 0; !result && i < roots->count; i++) {
		pid_t process = proc_process_of(roots->items[i]);

		result = pid_set_add(&processes, process, err)
				 ? -1
				 : proc_list_threads(process, &threads, err);
	}
	if (!result && proc_may_have_children(&threads))
		result = proc_list_processes(out, err);
	pid_set_sort(&processes);
	for (size_t i = 0; !result && i < out->count; i++)
		if (descends_from(out->items[i], &processes))
			out->items[kept++] = out->items[i];
	out->count = kept;
	pid_set_sort(out);
	pid_set_free(&processes);
	pid_set_free(&threads);
	return result;
}

bool proc_is_ours(void)
{
	char number[16] = "";

	return readlink("/proc/self", number, sizeof(number) - 1) > 0 &&
	       strtol(number, NULL, 10) == getpid();
}

bool proc_sees_every_task(void)
{
	const ino_t first_namespace = 0xeffffffc;
	struct stat st;

	return stat("/proc/self/ns/pid", &st) || st.st_ino == first_namespace;
}

bool proc_read_stat(pid_t tid, bool whole_process, struct task_stat *ret)
{
	uint64_t fields[STAT_ARGUMENTS + 1], tick_ns = SECOND / sysconf(_SC_CLK_TCK);
	char text[1024];

	if (!(whole_process ? pseudofs_read(text, sizeof(text), AT_FDCWD, "/proc/%d/stat", tid)
			    : pseudofs_read(text, sizeof(text), AT_FDCWD, "/proc/%d/task/%d/stat",
					    tid, tid)))
		return false;

	/* The name can hold any byte, brackets included. */
	char *name = strchr(text, '('), *name_end = strrchr(text, ')');

	if (!name || !name_end || strlen(name_end) < 3)
		return false;
	char *next = name_end + 3;

	for (size_t i = STAT_PARENT; i <= STAT_ARGUMENTS; i++)
		fields[i] = strtoull(next, &next, 10);
	*ret = (struct task_stat){
		.state = name_end[2],
		.parent = (pid_t)fields[STAT_PARENT],
		.threads = (long)fields[STAT_THREADS],
		.cpu = (int)fields[STAT_CPU],
		.user_ns = fields[STAT_USER] * tick_ns,
		.system_ns = fields[STAT_SYSTEM] * tick_ns,
		.children_user_ns = fields[STAT_CHILDREN_USER] * tick_ns,
		.children_system_ns = fields[STAT_CHILDREN_SYSTEM] * tick_ns,
		.start_ns = fields[STAT_START] * tick_ns,
		.code = fields[STAT_CODE],
		.code_end = fields[STAT_CODE_END],
		.arguments = fields[STAT_ARGUMENTS],
	};
	snprintf(ret->comm, sizeof(ret->comm), "%.*s", (int)(name_end - name - 1), name + 1);
	return true;
}

bool proc_is_32_bit(pid_t tid)
{
	char start[EI_CLASS + 2];

	return pseudofs_read(start, sizeof(start), AT_FDCWD, "/proc/%d/exe", tid) &&
	       start[EI_CLASS] == ELFCLASS32;
}

bool proc_may_have_children(const struct pid_set *threads)
{
	for (size_t i = 0; i < threads->count; i++)
		if (pseudofs_number(1, "/proc/%d/task/%d/children", threads->items[i],
				    threads->items[i]))
			return true;
	return false;
}

const char *proc_status_field(const char *status, const char *key)
{
	char label[32];

	/* The kernel escapes line ends in the task's name, so a name cannot pose as a field. */
	snprintf(label, sizeof(label), "\n%s:", key);
	const char *line = strstr(status, label);

	return line ? line + strlen(label) : "";
}

pid_t proc_process_of(pid_t tid)
{
	char text[512];

	if (!pseudofs_read(text, sizeof(text), AT_FDCWD, "/proc/%d/status", tid))
		return 0;
	return (pid_t)strtol(proc_status_field(text, "Tgid"), NULL, 10);
}

/* The kernel writes a line end in a path as \012. */
static void restore_line_ends(char *path)
{
	for (char *at = path; (at = strstr(at, "\\012")); at++) {
		*at = '\n';
		memmove(at + 1, at + 4, strlen(at + 4) + 1);
	}
}

bool proc_parse_mapping(char *line, struct prec_sideband *ret)
{
	char *at;
	uint64_t start = strtoull(line, &at, 16);

	if (*at != '-')
		return false;
	uint64_t end = strtoull(at + 1, &at, 16);

	if (strnlen(at, 6) < 6)
		return false;
	*ret = (struct prec_sideband){
		.address = start,
		.length = end - start,
		.prot = (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) |
			(at[3] == 'x' ? PROT_EXEC : 0),
		.flags = at[4] == 's' ? MAP_SHARED : MAP_PRIVATE,
	};
	ret->pgoff = strtoull(at + 5, &at, 16);
	ret->major = strtoul(at, &at, 16);
	if (*at != ':')
		return false;
	ret->minor = strtoul(at + 1, &at, 16);
	ret->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	restore_line_ends(at);
	ret->name = *at && !prec_starts_with(at, "[anon:") ? at : "//anon";
	return true;
}
