#include "converter/options.h"

#include "libformat/base/error.h"

#include <getopt.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	GO_ON = -1,
	MAX_TIMEOUT_SECONDS = 24 * 60 * 60,
};

enum {
	OPTION_APPEND = 256,
	OPTION_LABEL,
	OPTION_STRICT,
	OPTION_DEBUG_DIR,
	OPTION_SYMFS,
	OPTION_KALLSYMS,
	OPTION_VMLINUX,
	OPTION_DEBUGINFOD,
	OPTION_DEBUGINFOD_TIMEOUT,
	OPTION_NO_INLINE,
	OPTION_NO_LINES,
	OPTION_PLAIN_INSERTS,
};

static const struct option long_options[] = {
	{ "input", required_argument, NULL, 'i' },
	{ "output", required_argument, NULL, 'o' },
	{ "append", no_argument, NULL, OPTION_APPEND },
	{ "label", required_argument, NULL, OPTION_LABEL },
	{ "strict", no_argument, NULL, OPTION_STRICT },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ "symfs", required_argument, NULL, OPTION_SYMFS },
	{ "kallsyms", required_argument, NULL, OPTION_KALLSYMS },
	{ "vmlinux", required_argument, NULL, OPTION_VMLINUX },
	{ "debuginfod", no_argument, NULL, OPTION_DEBUGINFOD },
	{ "debuginfod-timeout", required_argument, NULL, OPTION_DEBUGINFOD_TIMEOUT },
	{ "no-inline", no_argument, NULL, OPTION_NO_INLINE },
	{ "no-lines", no_argument, NULL, OPTION_NO_LINES },
	{ "jobs", required_argument, NULL, 'j' },
	{ "plain-inserts", no_argument, NULL, OPTION_PLAIN_INSERTS },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static const char help[] = {
#include "converter/help.txt.inc"
};

static int suggest_help(void)
{
	fputs("Try 'perf2sql --help'.\n", stderr);
	return EXIT_USAGE;
}

PREC_PRINTF(1, 2) static int fail_usage(const char *format, ...)
{
	va_list arguments;

	fputs("perf2sql: ", stderr);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	return suggest_help();
}

static int print(const char *text)
{
	if (fputs(text, stdout) >= 0 && !fflush(stdout))
		return EXIT_SUCCESS;
	perror("perf2sql: cannot write to standard output");
	return EXIT_FAILURE;
}

static int parse_count(const char *option, const char *text, unsigned most, unsigned *ret)
{
	char *end;
	long count = strtol(text, &end, 10);

	if (*end || count < 1 || count > (long)most)
		return fail_usage("%s takes a number from 1 to %u, not '%s'", option, most, text);
	*ret = (unsigned)count;
	return GO_ON;
}

static int add_label(struct options *options, const char *label)
{
	size_t key_length = strcspn(label, "=");

	if (!key_length || !label[key_length])
		return fail_usage("--label takes KEY=VALUE, not '%s'", label);
	for (size_t i = 0; i < options->label_count; i++)
		if (!strncmp(options->labels[i], label, key_length + 1))
			return fail_usage("the label '%.*s' is given twice", (int)key_length,
					  label);
	options->labels[options->label_count++] = label;
	return GO_ON;
}

static int apply_symbol_option(struct options *options, int option, const char *value)
{
	struct sym_options *symbols = &options->symbols;

	switch (option) {
	case OPTION_DEBUG_DIR:
		options->debug_dirs[symbols->debug_dir_count++] = value;
		return GO_ON;
	case OPTION_SYMFS:
		symbols->symfs = value;
		return GO_ON;
	case OPTION_KALLSYMS:
		symbols->kallsyms = value;
		return GO_ON;
	case OPTION_VMLINUX:
		symbols->vmlinux = value;
		return GO_ON;
	case OPTION_DEBUGINFOD:
		symbols->debuginfod = true;
		return GO_ON;
	case OPTION_DEBUGINFOD_TIMEOUT:
		return parse_count("--debuginfod-timeout", value, MAX_TIMEOUT_SECONDS,
				   &symbols->debuginfod_seconds);
	case OPTION_NO_INLINE:
		symbols->no_inline = true;
		return GO_ON;
	case OPTION_NO_LINES:
		symbols->no_lines = true;
		return GO_ON;
	default:
		/* getopt_long() has said what is wrong. */
		return suggest_help();
	}
}

static int apply_option(struct options *options, int option, const char *value)
{
	switch (option) {
	case 'i':
		options->inputs[options->input_count++] = value;
		return GO_ON;
	case 'o':
		options->output = value;
		return *value ? GO_ON : fail_usage("-o takes the name of a file");
	case OPTION_APPEND:
		options->append = true;
		return GO_ON;
	case OPTION_LABEL:
		return add_label(options, value);
	case OPTION_STRICT:
		options->strict = true;
		return GO_ON;
	case 'j':
		return parse_count("-j", value, MAX_JOBS, &options->jobs);
	case OPTION_PLAIN_INSERTS:
		options->plain_inserts = true;
		return GO_ON;
	case 'q':
		options->quiet = true;
		return GO_ON;
	case 'h':
		return print(help);
	case 'V':
		return print("perf2sql " PREC_VERSION "\n");
	default:
		return apply_symbol_option(options, option, value);
	}
}

static unsigned default_jobs(void)
{
	cpu_set_t cpus;

	/* It fails only where there are more CPUs than the set can hold. */
	if (sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) > MAX_JOBS)
		return MAX_JOBS;
	return (unsigned)CPU_COUNT(&cpus);
}

static bool is_newer(const char *path, const char *other)
{
	struct stat a, b;

	return !stat(path, &a) && !stat(other, &b) && a.st_mtime > b.st_mtime;
}

static int choose_default_input(struct options *options)
{
	const char *input = access("perf.rec", F_OK) ? "perf.data" : "perf.rec";

	if (access(input, F_OK)) {
		fputs("perf2sql: there is no perf.rec or perf.data in this folder\n"
		      "  name a recording, or make one with: rec COMMAND\n",
		      stderr);
		return EXIT_FAILURE;
	}
	if (!options->quiet && is_newer("perf.data", input))
		fputs("perf2sql: warning: reading perf.rec, though perf.data is newer; "
		      "for that one, run: perf2sql perf.data\n",
		      stderr);
	options->inputs[options->input_count++] = input;
	return GO_ON;
}

int options_parse(struct options *options, int argc, char **argv)
{
	static char name[] = "perf2sql";
	/* No list can be longer than the command line. */
	size_t room = (size_t)argc + 1;
	const char **lists = calloc(3 * room, sizeof(*lists));

	*options = (struct options){ .output = "perf.db", .jobs = default_jobs(), .inputs = lists };
	if (!lists) {
		fputs("perf2sql: out of memory\n", stderr);
		return EXIT_FAILURE;
	}
	options->labels = lists + room;
	options->debug_dirs = lists + 2 * room;
	options->symbols.debug_dirs = options->debug_dirs;
	argv[0] = name;
	for (int option;
	     (option = getopt_long(argc, argv, "i:o:j:qhV", long_options, NULL)) != -1;) {
		int status = apply_option(options, option, optarg);

		if (status != GO_ON)
			return status;
	}
	while (optind < argc)
		options->inputs[options->input_count++] = argv[optind++];
	return options->input_count ? GO_ON : choose_default_input(options);
}

void options_free(struct options *options)
{
	free(options->inputs);
}
