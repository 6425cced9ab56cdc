/* perfq: answers questions about a database that perf2sql made. */
#include <signal.h>
#include <string.h>

#include "tools/perfq/catalog.h"
#include "tools/perfq/output.h"
#include "tools/perfq/render/text.h"

static const char help[] = {
#include "tools/perfq/help.txt.inc"
};

static int print(const char *text, struct error *err)
{
	struct output output;

	if (output_open(&output, NULL, err))
		return -1;
	fputs(text, output.file);
	return output_commit(&output, err);
}

static int check_operands(const struct report *report, const struct words *operands,
			  struct error *err)
{
	size_t needed = report->operand ? 1 : 0;

	if (report->any_operands || operands->count == needed)
		return 0;
	if (operands->count < needed)
		return fail_usage(err, "usage: perfq %s %s", report->name, report->operand);

	const char *spare = operands->at[needed];

	if (report->options & OPTION_BIT(OPTION_UNDER) && !strstr(spare, ".db"))
		return fail_usage(
			err,
			"'%s' has no use for '%s'; name a function with --under, or a database with -i",
			report->name, spare);
	return fail_usage(err, "'%s' has no use for '%s'; name a database with -i", report->name,
			  spare);
}

static int run(int argc, char **argv, struct error *err)
{
	struct options options;

	if (!text_init())
		return fail(err, "cannot load the C.UTF-8 locale: it is missing, or out of memory");
	if (options_parse(argc, argv, &options, err))
		return -1;
	if (options.help)
		return print(help, err);
	if (options.version)
		return print("perfq " PREC_VERSION "\n", err);
	if (options.quiet)
		notices_silence();

	const struct report *report = report_find(options.report, err);

	if (!report || options_check(&options, report->options, err) ||
	    check_operands(report, &options.operands, err))
		return -1;
	return report->run(&options, err);
}

int main(int argc, char **argv)
{
	struct error err = { 0 };

	/* A file size limit is then a failed write, which is reported and cleaned up. */
	signal(SIGXFSZ, SIG_IGN);
	if (run(argc, argv, &err) == 0)
		return EXIT_OK;
	fflush(stdout);
	return error_report(&err);
}
