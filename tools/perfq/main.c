/* perfq: answers questions about a database that perf2sql made. */
#include <malloc.h>
#include <stdlib.h>

#include "libformat/cli/output.h"
#include "libformat/cli/signals.h"
#include "tools/perfq/commands/command_line.h"
#include "tools/perfq/commands/report.h"
#include "tools/perfq/text/text.h"

static int run(int argc, char **argv, struct perfq_options *options, struct prec_error *err)
{
	if (options_parse(argc, argv, options, err))
		return -1;
	if (!options->command)
		return 0;
	if (options->format != FORMAT_TABLE)
		output_keep_notes_out(options->output);
	if (!text_init())
		return prec_fail(err, PREC_ERROR_SYSTEM,
				 "cannot load the C.UTF-8 locale: it is missing, or out of memory");
	return (options->command->run ? options->command->run : report_run)(options, err);
}

int main(int argc, char **argv)
{
	struct perfq_options options;
	struct prec_error err;

	/* Left to itself, glibc raises this once a large array is freed, and then keeps the next.
	 */
	mallopt(M_MMAP_THRESHOLD, 256 << 10);
	signals_init();
	int status = run(argc, argv, &options, &err) ? say_failure(&err) : EXIT_SUCCESS;

	options_free(&options);
	return status;
}
