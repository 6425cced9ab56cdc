/* perf2sql: converts recordings into an SQLite database. */
#include "converter/pipeline.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	OWN_MAPPING_BYTES = 2 << 20
};

static void remove_files_and_die(int number)
{
	database_remove_temporary_files();
	raise(number);
}

/* libdw 0.188 uses some allocations without checking them. */
static void explain_crash(int number)
{
	static const char message[] = "perf2sql: out of memory\n";

	if (errno == ENOMEM && write(STDERR_FILENO, message, sizeof(message) - 1) > 0) {
		database_remove_temporary_files();
		_exit(EXIT_FAILURE);
	}
	remove_files_and_die(number);
}

/* Binaries, and recordings with copies of stacks, are read through mappings. */
static void explain_bus_error(int number)
{
	static const char message[] =
		"perf2sql: a recording or a binary shrank, or its disk failed, while it was being "
		"read; convert again when nothing writes to it\n";

	if (write(STDERR_FILENO, message, sizeof(message) - 1) > 0) {
		database_remove_temporary_files();
		_exit(EXIT_FAILURE);
	}
	remove_files_and_die(number);
}

static void handle_signals(void)
{
	static const int fatal[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct sigaction action = { .sa_handler = remove_files_and_die, .sa_flags = SA_RESETHAND };

	for (size_t i = 0; i < PREC_COUNT_OF(fatal); i++) {
		struct sigaction inherited;

		if (sigaction(fatal[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
			sigaction(fatal[i], &action, NULL);
	}
	action.sa_handler = explain_crash;
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGABRT, &action, NULL);
	/* Two threads can meet it at once. */
	sigaction(SIGBUS, &(struct sigaction){ .sa_handler = explain_bus_error }, NULL);
	/* The write then fails, which is reported. */
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
}

static void report_result(const struct pipeline *pipeline, uint64_t size)
{
	const struct options *options = pipeline->options;
	bool is_default = !strcmp(options->output, "perf.db");
	bool only_counts = pipeline->counts_added && !pipeline->samples_added;
	uint64_t added = only_counts ? pipeline->counts_added : pipeline->samples_added;
	char summary[2 * PATH_MAX], source[64] = "";

	if (pipeline->recordings_added != 1)
		snprintf(source, sizeof(source), " from %" PRIu64 " recordings",
			 pipeline->recordings_added);
	snprintf(summary, sizeof(summary), "%s %" PRIu64 " %s%s%s to %s (%.1f MB); next: perfq%s%s",
		 options->append ? "added" : "wrote", added, only_counts ? "count" : "sample",
		 added == 1 ? "" : "s", source, options->output, (double)size / 1e6,
		 is_default ? "" : " -i ", is_default ? "" : options->output);
	report_success(pipeline->report, summary);
}

static int run(const struct options *options)
{
	struct report report = { .quiet = options->quiet };
	struct pipeline pipeline;
	struct prec_error err;
	uint64_t size = 0;
	int result = pipeline_open(&pipeline, options, &report, &err);

	for (size_t i = 0; !result && i < options->input_count; i++)
		result = pipeline_add_input(&pipeline, options->inputs[i], &err);
	if (!result)
		result = pipeline_commit(&pipeline, &size, &err);
	if (result)
		report_failure(&report, &err);
	else
		report_result(&pipeline, size);
	pipeline_close(&pipeline);
	report_free(&report);
	return result ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct options options;
	int status = options_parse(&options, argc, argv);

	if (status < 0) {
		/* Left to adapt, malloc keeps each array that a larger one has replaced. */
		mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
		handle_signals();
		status = run(&options);
	}
	options_free(&options);
	return status;
}
