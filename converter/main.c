/* perf2sql: converts recordings into an SQLite database. */
#include "converter/pipeline.h"
#include "libformat/base/io.h"
#include "libformat/cli/output.h"
#include "libformat/cli/signals.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	OWN_MAPPING_BYTES = 2 << 20,
	FIRST_HEAP_BYTES = 32 << 20,
	HEAP_STEP_BYTES = 8 << 20,
	NULL_PAGE_BYTES = 4096,
};

static void say_last_words(const char *text)
{
	signals_clean_up();
	(void)prec_write_all(STDERR_FILENO, text, strlen(text));
}

/*
 * libdw 0.188 uses some allocations without checking them. A null pointer or a failed assertion
 * just after one has failed is still called a crash, but more memory is its remedy.
 */
static void explain_crash(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (errno == ENOMEM && (number == SIGABRT || (uintptr_t)info->si_addr < NULL_PAGE_BYTES)) {
		say_last_words("perf2sql: crashed, just after a call had failed with \"Cannot "
			       "allocate memory\"\n");
		_exit(EXIT_FAILURE);
	}
	say_last_words("perf2sql: crashed, by a fault of its own or of a library\n");
	signals_die(number);
}

static void handle_signals(void)
{
	struct sigaction crash = { .sa_sigaction = explain_crash, .sa_flags = SA_SIGINFO };

	signals_init();
	sigaction(SIGSEGV, &crash, NULL);
	sigaction(SIGABRT, &crash, NULL);
	signals_explain_bus_errors();
	/* A message that no one reads is no reason to stop. */
	signal(SIGPIPE, SIG_IGN);
}

static void say_result(const struct pipeline *pipeline, uint64_t size)
{
	const struct convert_options *options = pipeline->options;
	const struct conversion_output *all = &pipeline->output;
	bool is_default = !strcmp(options->output, "perf.db");
	bool only_counts = all->counts_added && !all->samples_added;
	uint64_t added = only_counts ? all->counts_added : all->samples_added;
	struct path_text perfq =
		path_printf("perfq%s%s", is_default ? "" : " -i ",
			    is_default ? "" : path_for_shell(options->output).text);
	char source[64] = "";

	for (size_t i = 0; i < all->warning_count && i < MAX_PRINTED_WARNINGS; i++)
		say("warning: %s", all->warnings[i]);
	if (all->warning_count > MAX_PRINTED_WARNINGS)
		say("%zu more warnings; see: %s problems",
		    all->warning_count - MAX_PRINTED_WARNINGS, perfq.text);
	if (all->recordings_dropped)
		say("dropped %" PRIu64 " recording%s from %s", all->recordings_dropped,
		    all->recordings_dropped == 1 ? "" : "s", options->output);
	if (pipeline->renaming.samples)
		say("used the new symbols for %" PRIu64 " earlier samples",
		    pipeline->renaming.samples);
	if (!options->inputs.count)
		return;
	if (all->recordings_added != 1)
		snprintf(source, sizeof(source), " from %" PRIu64 " recordings",
			 all->recordings_added);
	say("%s %" PRIu64 " %s%s%s to %s (%.1f MB); next: %s", options->append ? "added" : "wrote",
	    added, only_counts ? "count" : "sample", added == 1 ? "" : "s", source, options->output,
	    (double)size / 1e6, perfq.text);
}

static void set_up_heap(void)
{
	char *start = sbrk(0);
	struct rlimit limit;

	/* Left to adapt, malloc keeps each array that a larger one has replaced. */
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
	/* libdw allocates for each line, but a heap for each thread takes 64 MiB of addresses. */
	if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY)
		mallopt(M_ARENA_MAX, 1);
	/* Page faults would be a fifth of a short conversion, so the heap begins with huge pages.
	 */
	mallopt(M_TOP_PAD, FIRST_HEAP_BYTES);
	mallopt(M_TRIM_THRESHOLD, 2 * FIRST_HEAP_BYTES);
	void *volatile first = malloc(OWN_MAPPING_BYTES / 2);

	madvise(start, (size_t)((char *)sbrk(0) - start), MADV_HUGEPAGE);
	free(first);
	/* A thread's heap grows by a page at a time, once it has used this up. */
	mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
}

static int run(const struct convert_options *options, struct prec_error *err)
{
	struct pipeline pipeline;
	uint64_t size = 0;

	set_up_heap();
	handle_signals();
	for (size_t i = 0; i < options->inputs.count; i++)
		if (protect_input(options->inputs.at[i], err))
			return -1;
	int result = pipeline_open(&pipeline, options, err);

	for (size_t i = 0; !result && i < options->inputs.count; i++)
		result = pipeline_add_input(&pipeline, options->inputs.at[i], err);
	if (!result)
		result = pipeline_commit(&pipeline, &size, err);
	if (!result)
		say_result(&pipeline, size);
	pipeline_close(&pipeline);
	return result;
}

int main(int argc, char **argv)
{
	struct convert_options options;
	struct prec_error err;
	int result = options_parse(&options, argc, argv, &err);

	if (!result)
		result = run(&options, &err);
	options_free(&options);
	return result < 0 ? say_failure(&err) : EXIT_SUCCESS;
}
