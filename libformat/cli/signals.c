#include "libformat/cli/signals.h"

#include "libformat/base/bytes.h"
#include "libformat/base/io.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* An output and its lock. A handler may run on any thread, so each is a copy, set before use. */
static struct {
	char path[PATH_MAX];
	atomic_bool in_use;
} files[2];

void signals_remove_file(const char *path)
{
	for (size_t i = 0; i < PREC_COUNT_OF(files) && strlen(path) < PATH_MAX; i++) {
		if (!files[i].in_use) {
			snprintf(files[i].path, sizeof(files[i].path), "%s", path);
			files[i].in_use = true;
			return;
		}
	}
}

void signals_forget_file(const char *path)
{
	for (size_t i = 0; i < PREC_COUNT_OF(files); i++) {
		if (files[i].in_use && strcmp(files[i].path, path) == 0)
			files[i].in_use = false;
	}
}

void signals_clean_up(void)
{
	for (size_t i = 0; i < PREC_COUNT_OF(files); i++) {
		if (files[i].in_use)
			unlink(files[i].path);
	}
}

void signals_die(int number)
{
	signals_clean_up();
	signal(number, SIG_DFL);
	raise(number);
}

void signals_replace(void (*from)(int), void (*to)(int))
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU };

	for (size_t i = 0; i < PREC_COUNT_OF(fatal); i++) {
		struct sigaction present;

		if (sigaction(fatal[i], NULL, &present) == 0 && present.sa_handler == from)
			signal(fatal[i], to);
	}
}

void signals_init(void)
{
	/* One that is ignored, as under nohup, stays so. */
	signals_replace(SIG_DFL, signals_die);
	signal(SIGXFSZ, SIG_IGN);
}

static void explain_bus_error(int number)
{
	static const char text[] =
		": a recording or a binary shrank, or its disk failed, while it was "
		"being read; try again when nothing writes to it\n";

	(void)number;
	signals_clean_up();
	(void)prec_write_all(STDERR_FILENO, program_invocation_short_name,
			     strlen(program_invocation_short_name));
	(void)prec_write_all(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(EXIT_FAILURE);
}

void signals_explain_bus_errors(void)
{
	sigaction(SIGBUS, &(struct sigaction){ .sa_handler = explain_bus_error }, NULL);
}
