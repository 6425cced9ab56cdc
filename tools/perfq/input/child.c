#include "tools/perfq/input/child.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libformat/cli/path.h"
#include "libformat/cli/signals.h"

enum {
	EXIT_BY_SIGNAL = 128,
};

int child_interruption;

static sigset_t awaited, unblocked;
static unsigned running;

/* One that is ignored, as under nohup, stays so. */
static void block_signals(void)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	struct sigaction present;

	sigemptyset(&awaited);
	sigaddset(&awaited, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	for (size_t i = 0; i < PREC_COUNT_OF(fatal); i++)
		if (!sigaction(fatal[i], NULL, &present) && present.sa_handler != SIG_IGN)
			sigaddset(&awaited, fatal[i]);
	sigprocmask(SIG_BLOCK, &awaited, &unblocked);
}

static void count_one_less(void)
{
	if (!--running)
		sigprocmask(SIG_SETMASK, &unblocked, NULL);
}

int child_fork(struct child *child, struct prec_error *err)
{
	if (!running++)
		block_signals();
	fflush(NULL);
	*child = (struct child){ .pid = fork() };
	if (child->pid < 0) {
		child->pid = 0;
		count_one_less();
		return prec_fail_os(err, errno, "cannot start a process");
	}
	if (!child->pid) {
		running = 1;
		count_one_less();
		prctl(PR_SET_PDEATHSIG, SIGTERM);
	}
	return 0;
}

/* Those beside perfq are of its own version. Debian's packages call the recorder perfrec. */
static void execute(const char **argv)
{
	const char *names[] = { strcmp(*argv, "rec") ? *argv : "perfrec", *argv };
	struct path_text self = { "" };

	signal(SIGXFSZ, SIG_DFL);
	if (readlink("/proc/self/exe", self.text, PATH_MAX) > 0)
		for (size_t i = 0; i < PREC_COUNT_OF(names); i++)
			execv(path_printf("%s/%s", path_folder(self.text).text, names[i]).text,
			      (char **)argv);
	for (size_t i = 0; i < PREC_COUNT_OF(names); i++)
		execvp(names[i], (char **)argv);
	say_always("cannot run %s, which belongs beside perfq: %s", *argv, strerror(errno));
}

int child_start(struct child *child, struct cli_words first, struct cli_words rest,
		struct prec_error *err)
{
	const char **argv = calloc(first.count + rest.count + 1, sizeof(*argv));

	if (!argv)
		return prec_fail_memory(err);
	memcpy(argv, first.at, first.count * sizeof(*argv));
	for (size_t i = 0; i < rest.count; i++)
		argv[first.count + i] = rest.at[i];
	int result = child_fork(child, err);

	if (!result && !child->pid) {
		execute(argv);
		_exit(EXIT_OWN_FAILURE);
	}
	free(argv);
	return result;
}

bool child_wait(struct child *child, int ms)
{
	const struct timespec limit = { ms / 1000, ms % 1000 * 1000000L };
	siginfo_t info;
	int status;

	while (child->pid && waitpid(child->pid, &status, WNOHANG) <= 0) {
		int number = sigtimedwait(&awaited, &info, ms < 0 ? NULL : &limit);

		if (number < 0 && errno == EAGAIN)
			return false;
		if (number < 0 || number == SIGCHLD)
			continue;
		child_interruption = number;
		/* A terminal has sent its own to the child too. */
		if (info.si_code != SI_KERNEL || number == SIGHUP)
			kill(child->pid, number);
	}
	if (child->pid) {
		*child = (struct child){ .status = WIFEXITED(status)
							   ? WEXITSTATUS(status)
							   : EXIT_BY_SIGNAL + WTERMSIG(status) };
		count_one_less();
	}
	return true;
}

void child_heed_interruption(void)
{
	if (child_interruption)
		signals_die(child_interruption);
}
