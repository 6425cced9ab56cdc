#include "recorder/target/workload.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void run_when_released(int channel, char **command, const sigset_t *mask,
					bool spare_stdout)
{
	char go;

	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
		_exit(EXIT_OWN_FAILURE);
	if (!spare_stdout || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) {
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvp(command[0], command);
	}
	int cause = errno;

	send(channel, &cause, sizeof(cause), MSG_NOSIGNAL);
	_exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

int workload_hold(struct workload *workload, char **command, const sigset_t *mask,
		  bool spare_stdout, struct prec_error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return prec_fail_os(err, errno, "cannot start %s", command[0]);

	if (!workload->pid)
		getrlimit(RLIMIT_NOFILE, &workload->descriptors);
	/* If it were ignored, the kernel would discard the command's status. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	pid_t pid = fork();
	int cause = errno;

	if (pid == 0) {
		signal(SIGCHLD, on_child);
		setrlimit(RLIMIT_NOFILE, &workload->descriptors);
		close(ends[0]);
		run_when_released(ends[1], command, mask, spare_stdout);
	}
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return prec_fail_os(err, cause, "cannot start %s", command[0]);
	}
	*workload = (struct workload){ .name = command[0],
				       .pid = pid,
				       .channel = ends[0],
				       .descriptors = workload->descriptors };
	return 0;
}

static void reap(struct workload *workload, int flags)
{
	pid_t pid = TEMP_FAILURE_RETRY(
		wait4(workload->pid, &workload->status, flags, &workload->usage));

	workload->ended = pid != 0;
}

/* Words that people who know perf put where the command goes. */
static void advise_on_name(const char *name, struct prec_error *err)
{
	if (!strcmp(name, "record"))
		prec_error_remedy(err, "rec stands for all of `perf record`: leave that word out");
	else if (!strcmp(name, "pruned") || !strcmp(name, "dwarf") || !strcmp(name, "fp") ||
		 !strcmp(name, "lbr"))
		prec_error_remedy(err, "-g takes no value: use --call-graph %s", name);
}

int workload_release(struct workload *workload, struct prec_error *err)
{
	int cause = 0;

	/* A successful exec closes the other end, and nothing is read. */
	if (send(workload->channel, "", 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(read(workload->channel, &cause, sizeof(cause))) < 0)
		cause = errno;
	close(workload->channel);
	workload->channel = -1;
	if (!cause)
		return 0;
	reap(workload, 0);
	workload->not_executed = true;
	prec_error_set(err, PREC_ERROR_SYSTEM, cause, "cannot run %s", workload->name);
	advise_on_name(workload->name, err);
	return -1;
}

void workload_cancel(struct workload *workload)
{
	if (!workload->pid || workload->channel < 0)
		return;
	close(workload->channel);
	workload->channel = -1;
	reap(workload, 0);
}

bool workload_is_running(struct workload *workload)
{
	if (workload->pid && !workload->ended)
		reap(workload, WNOHANG);
	return workload->pid && !workload->ended;
}

void workload_signal(struct workload *workload, int signal)
{
	if (workload_is_running(workload))
		kill(workload->pid, signal);
}

int workload_exit_code(const struct workload *workload)
{
	if (WIFSIGNALED(workload->status))
		return 128 + WTERMSIG(workload->status);
	return WEXITSTATUS(workload->status);
}
