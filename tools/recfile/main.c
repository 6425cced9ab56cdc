/* recfile: inspects, checks and converts recordings. */
#include "libformat/base/output.h"
#include "tools/recfile/console.h"
#include "tools/recfile/options.h"

#include <signal.h>

enum {
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
};

static int print_about(const struct options *options, struct prec_error *err)
{
	struct prec_buf out = { 0 };

	prec_buf_text(&out, options->help ? options_help : "recfile " PREC_VERSION "\n");
	int result = console_write(&out, err);

	prec_buf_free(&out);
	return result;
}

static int run(const struct options *options, struct prec_error *err)
{
	struct prec_reader_opts opts = { .size = sizeof(opts) };
	struct prec_reader *reader;

	if (options->help || options->version)
		return print_about(options, err);
	if (options->output && prec_output_check_input(options->output, options->input, err))
		return -1;
	if (prec_reader_open(options->input, &opts, &reader, err))
		return -1;
	int status = options->command->run(options, reader, err);

	prec_reader_destroy(reader);
	return status;
}

int main(int argc, char **argv)
{
	struct options options;
	struct prec_error err = { 0 };
	int status = EXIT_FAILED;

	/* A limit on the size of files is then an error like a full disk. */
	signal(SIGXFSZ, SIG_IGN);
	if (options_parse(argc, argv, &options, &err)) {
		if (err.code == PREC_ERROR_ARGUMENT) {
			prec_error_remedy(&err, "see recfile --help");
			status = EXIT_USAGE;
		}
		console_error(&err);
	} else {
		console_init(options.quiet);
		status = run(&options, &err);
		if (status < 0) {
			console_error(&err);
			status = EXIT_FAILED;
		}
	}
	options_free(&options);
	return status;
}
