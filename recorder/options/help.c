/* rec --help, made from the table of options. */
#include "recorder/options/table.h"

#define HELP_COLUMN 31

static const char introduction[] =
	"Usage: rec [OPTIONS] [--] COMMAND...\n"
	"       rec -p PIDS | -t TIDS | -u USER | -a | -C CPUS | -G CGROUPS [OPTIONS] [-- COMMAND...]\n"
	"       rec --stat [OPTIONS] ...\n"
	"       rec --list [PATTERN]\n"
	"\n"
	"Record performance events into a file that perf2sql turns into a database.\n"
	"Options mean what they do in `perf record`, or with --stat in `perf stat`.\n";

static const char examples[] =
	"\n"
	"Examples:\n"
	"  rec ./app                              sample a command, with call chains\n"
	"  rec --call-graph dwarf ./app           the same, for code without frame pointers\n"
	"  rec -p 1234 --duration 10              sample a running process\n"
	"  rec -e page-faults -c 1 -d ./app       every page fault, with its address\n"
	"  rec -a -e 'sched:*' -- sleep 1         the scheduler's tracepoints, everywhere\n"
	"  rec --stat -I 1000 -a                  the whole machine's counts, each second\n"
	"  ssh host rec -o - ./app | perf2sql -   record there and convert here\n"
	"\n"
	"With a COMMAND, rec exits as it did (128+N for signal N), or with 125 if rec itself failed,\n"
	"and 126 or 127 if the command could not be run. Otherwise 0, or 1 on failure. Bad usage is 2.\n";

static void print_row(const struct option_row *row, FILE *out)
{
	int width;

	if (row->letter)
		width = fprintf(out, "  -%c%s", row->letter, row->name ? ", " : "");
	else
		width = fprintf(out, "      ");
	if (row->name)
		width += fprintf(out, "--%s", row->name);
	if (row->value)
		width += fprintf(out, "%s%s", row->value[1] == '=' ? "" : " ", row->value);
	fprintf(out, "%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", row->help);
}

void options_print_help(FILE *out)
{
	fputs(introduction, out);
	for (const struct option_row *row = option_rows; row->modes; row++) {
		if (row->name || row->letter)
			print_row(row, out);
		else
			fprintf(out, "\n%s:\n", row->help);
	}
	fputs(examples, out);
}
