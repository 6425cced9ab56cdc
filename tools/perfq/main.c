/* perfq: answers questions about a database that perf2sql made. */
#include <malloc.h>
#include <stdlib.h>

#include "libformat/cli/signals.h"
#include "tools/perfq/commands/command_line.h"
#include "tools/perfq/front/front.h"

int main(int argc, char **argv)
{
	struct perfq_options options;
	struct prec_error err;

	/* Left to itself, glibc raises this once a large array is freed, and then keeps the next.
	 */
	mallopt(M_MMAP_THRESHOLD, 256 << 10);
	signals_init();
	if (front_has_command(argc, argv))
		return front_main(argc, argv);
	bool failed = command_line_parse(argc, argv, &options, &err) ||
		      (options.command && command_line_run(&options, &err));
	int status = failed ? say_failure(&err) : EXIT_SUCCESS;

	command_line_free(&options);
	return status;
}
