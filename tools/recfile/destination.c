#include "tools/recfile/destination.h"

#include "tools/recfile/console.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const int fatal_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU };

/* A copy, so that it stays valid whatever becomes of the output. */
static char temp_path[PATH_MAX];

static void remove_and_die(int number)
{
	unlink(temp_path);
	signal(number, SIG_DFL);
	raise(number);
}

static void remove_on_signals(const char *path)
{
	snprintf(temp_path, sizeof(temp_path), "%s", path);
	for (size_t i = 0; i < PREC_COUNT_OF(fatal_signals); i++) {
		/* One that is ignored, as under nohup, stays so. */
		if (signal(fatal_signals[i], remove_and_die) == SIG_IGN)
			signal(fatal_signals[i], SIG_IGN);
	}
}

/* A file inside a perf.data directory would become, or replace, a part of the input. */
static int check_outside(const struct options *options, struct prec_error *err)
{
	const char *name = basename(options->output);
	struct stat input, folder;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s.", (int)(name - options->output), options->output);
	if ((strcmp(name, "data") != 0 && !prec_starts_with(name, "data.")) ||
	    stat(options->input, &input) || stat(path, &folder) || input.st_dev != folder.st_dev ||
	    input.st_ino != folder.st_ino)
		return 0;
	prec_error_set(err, PREC_ERROR_ARGUMENT, 0, "writing %s would change the input %s",
		       options->output, options->input);
	prec_error_remedy(err, "name another output with -o");
	return -1;
}

static int fill_and_commit(const struct options *options, struct prec_reader *reader,
			   struct prec_output *output, destination_writer *fill,
			   struct prec_error *err)
{
	struct stat st;

	if (isatty(output->fd)) {
		prec_error_set(err, PREC_ERROR_ARGUMENT, 0, "a recording is not for a terminal");
		prec_error_remedy(err, "redirect it, or name a file with -o");
		return -1;
	}
	if (output->temp_path)
		remove_on_signals(output->temp_path);
	if (fill(options, reader, output, err) || prec_output_commit(output, err))
		return -1;
	if (fstat(output->fd, &st) == 0 && S_ISREG(st.st_mode))
		console_note("wrote %s (%" PRIu64 " bytes)", options->output, (uint64_t)st.st_size);
	return 0;
}

int destination_write(const struct options *options, struct prec_reader *reader,
		      destination_writer *fill, struct prec_error *err)
{
	struct prec_output output;

	if (check_outside(options, err) || prec_output_open(&output, options->output, err))
		return -1;
	int result = fill_and_commit(options, reader, &output, fill, err);

	prec_output_close(&output);
	return result;
}
