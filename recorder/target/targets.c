#include "recorder/target/targets.h"

#include <errno.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/system/perf_event.h"

static int find_user(const char *name, uid_t *ret, struct prec_error *err)
{
	uint64_t number;

	if (parse_number(name, &number) && number < (uid_t)-1) {
		*ret = (uid_t)number;
		return 0;
	}

	/* getpwnam() would need the shared libraries that a static rec is meant to do without. */
	FILE *file = fopen("/etc/passwd", "re");
	const struct passwd *entry = NULL;

	while (file && (entry = fgetpwent(file)) && strcmp(entry->pw_name, name) != 0)
		continue;
	if (file)
		fclose(file);
	if (entry) {
		*ret = entry->pw_uid;
		return 0;
	}
	prec_error_set(err, PREC_ERROR_ARGUMENT, 0, "there is no user called %s in /etc/passwd",
		       name);
	return advise(err, "give the user's number, as in -u \"$(id -u NAME)\"");
}

static int add_process(struct target_tasks *targets, pid_t pid, struct prec_error *err)
{
	if (pid_set_add(&targets->processes, pid, err))
		return -1;
	return proc_list_threads(pid, &targets->threads, err);
}

static int add_named(struct target_tasks *targets, pid_t pid, struct prec_error *err)
{
	return pid_set_add(&targets->named, pid, err) ? -1 : add_process(targets, pid, err);
}

/* A process that may not be traced, such as a setuid one, shows as root's and is passed over. */
static bool belongs_to(pid_t pid, uid_t user)
{
	char path[32];
	struct stat st;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	return stat(path, &st) == 0 && st.st_uid == user;
}

static int add_processes_of_user(struct target_tasks *targets, struct prec_error *err)
{
	struct pid_set all = { 0 };
	int result = proc_list_processes(&all, err);

	for (size_t i = 0; !result && i < all.count; i++)
		if (all.items[i] != getpid() && belongs_to(all.items[i], targets->user))
			result = add_named(targets, all.items[i], err);
	pid_set_free(&all);
	return result;
}

/* A dry run opens no event. */
static bool may_watch(const struct rec_options *options, pid_t pid)
{
	return options->dry_run || kernel_try_plain(pid, CPU_ANY) != EACCES;
}

/* Those of an earlier listing stay, though their parents may have exited since. */
static int find_descendants(struct target_tasks *targets, const struct pid_set *earlier,
			    struct prec_error *err)
{
	struct pid_set found = { 0 };
	int result = proc_list_descendants(&targets->options->pids, &found, err);

	for (size_t i = 0; !result && i < earlier->count; i++)
		result = pid_set_add(&found, earlier->items[i], err);
	pid_set_sort(&found);
	for (size_t i = 0; !result && i < found.count; i++)
		result = pid_set_add(may_watch(targets->options, found.items[i])
					     ? &targets->descendants
					     : &targets->forbidden,
				     found.items[i], err);
	pid_set_free(&found);
	return result;
}

/* The slow search comes first, so that short-lived threads are still there to be opened. */
static int list(struct target_tasks *targets, const struct pid_set *earlier_descendants,
		struct prec_error *err)
{
	const struct rec_options *options = targets->options;

	if (options_take_descendants(options) &&
	    find_descendants(targets, earlier_descendants, err))
		return -1;
	for (size_t i = 0; i < targets->descendants.count; i++)
		if (add_process(targets, targets->descendants.items[i], err))
			return -1;
	for (size_t i = 0; i < options->pids.count; i++) {
		pid_t process = proc_process_of(options->pids.items[i]);

		if (process && add_named(targets, process, err))
			return -1;
	}
	for (size_t i = 0; i < options->tids.count; i++) {
		pid_t tid = options->tids.items[i], process = proc_process_of(tid);

		if (process && (pid_set_add(&targets->processes, process, err) ||
				pid_set_add(&targets->threads, tid, err)))
			return -1;
	}
	if (options->user && add_processes_of_user(targets, err))
		return -1;
	pid_set_sort(&targets->processes);
	pid_set_sort(&targets->threads);
	return 0;
}

static int check_exist(const struct pid_set *pids, const char *what, struct prec_error *err)
{
	for (size_t i = 0; i < pids->count; i++)
		if (!proc_process_of(pids->items[i]))
			return prec_fail(err, PREC_ERROR_ARGUMENT, "there is no %s %d", what,
					 pids->items[i]);
	return 0;
}

int targets_init(struct target_tasks *targets, const struct rec_options *options,
		 struct prec_error *err)
{
	*targets = (struct target_tasks){ .options = options };
	if (options_name_tasks(options) && !proc_is_ours()) {
		prec_error_set(
			err, PREC_ERROR_SYSTEM, 0,
			"-p, -t and -u need /proc, which is missing or is another pid namespace's");
		return advise(err, "mount this one's, as `unshare --mount-proc` does");
	}
	if (options->user && find_user(options->user, &targets->user, err))
		return -1;
	if (check_exist(&options->pids, "process", err) ||
	    check_exist(&options->tids, "thread", err) ||
	    list(targets, &(struct pid_set){ 0 }, err))
		return -1;
	if (options->user && !targets->threads.count)
		return prec_fail(err, PREC_ERROR_ARGUMENT, "user %s has no process to attach to",
				 options->user);
	return 0;
}

void targets_deinit(struct target_tasks *targets)
{
	pid_set_free(&targets->processes);
	pid_set_free(&targets->threads);
	pid_set_free(&targets->named);
	pid_set_free(&targets->descendants);
	pid_set_free(&targets->forbidden);
}

int targets_refresh(struct target_tasks *targets, struct pid_set *new_threads,
		    struct prec_error *err)
{
	struct target_tasks fresh = { .options = targets->options, .user = targets->user };
	int result = list(&fresh, &targets->descendants, err);

	for (size_t i = 0; !result && i < fresh.threads.count; i++)
		if (!pid_set_has(&targets->threads, fresh.threads.items[i]))
			result = pid_set_add(new_threads, fresh.threads.items[i], err);

	/* A listing can skip a thread while others exit, so those seen before are kept. */
	for (size_t i = 0; !result && i < targets->threads.count; i++)
		result = pid_set_add(&fresh.threads, targets->threads.items[i], err);
	pid_set_sort(&fresh.threads);
	targets_deinit(targets);
	*targets = fresh;
	return result;
}

/* A process whose first thread has exited shows as a zombie while the rest run. */
static bool any_is_alive(const struct pid_set *set, bool are_processes)
{
	for (size_t i = 0; i < set->count; i++) {
		struct task_stat task;

		if (proc_read_stat(set->items[i], false, &task) &&
		    (task.state != 'Z' || (are_processes && task.threads > 1)))
			return true;
	}
	return false;
}

bool targets_are_alive(const struct target_tasks *targets)
{
	return any_is_alive(&targets->named, true) || any_is_alive(&targets->options->tids, false);
}

bool targets_may_miss_children(const struct target_tasks *targets)
{
	const struct rec_options *options = targets->options;

	if (options_take_descendants(options) && !options->tids.count && !targets->forbidden.count)
		return false;
	return proc_may_have_children(&targets->threads);
}

bool targets_cpu_time(const struct target_tasks *targets, bool with_children, uint64_t *user_ns,
		      uint64_t *system_ns)
{
	*user_ns = *system_ns = 0;
	if (targets->options->tids.count || targets->options->user)
		return false;
	for (size_t i = 0; i < targets->processes.count; i++) {
		pid_t pid = targets->processes.items[i];
		struct task_stat task;

		if (!proc_read_stat(pid, true, &task)) {
			if (with_children && pid_set_has(&targets->descendants, pid))
				continue;
			return false;
		}
		*user_ns += task.user_ns + (with_children ? task.children_user_ns : 0);
		*system_ns += task.system_ns + (with_children ? task.children_system_ns : 0);
	}
	return targets->processes.count;
}
