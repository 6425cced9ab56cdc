/* Parses recfile's command line. An option that its command does not use is refused. */
#include "tools/recfile/options.h"

#include <getopt.h>
#include <stdlib.h>

#define fail_usage(err, ...) prec_fail(err, PREC_ERROR_ARGUMENT, __VA_ARGS__)

const char options_help[] = {
#include "tools/recfile/help.txt.inc"
};

static const struct command commands[] = {
	{ "info", info_run, false },	 { "dump", dump_run, false },
	{ "verify", verify_run, false }, { "convert", convert_run, true },
	{ "pack", pack_run, true },
};

enum {
	OPTION_TO = 256,
	OPTION_JSON,
	OPTION_DEBUG_DIR,
	OPTION_SYMFS,
};

static const struct option long_options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "to", required_argument, NULL, OPTION_TO },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ "symfs", required_argument, NULL, OPTION_SYMFS },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static int take_format(const char *name, struct options *options, struct prec_error *err)
{
	if (strcmp(name, "rec") == 0)
		options->to = TARGET_REC;
	else if (strcmp(name, "perf") == 0)
		options->to = TARGET_PERF;
	else
		return fail_usage(err, "--to takes rec or perf, not '%s'", name);
	return 0;
}

/* @word is the argument that getopt has just passed. */
static int take_option(int code, const char *word, struct options *options, struct prec_error *err)
{
	switch (code) {
	case 'o':
		options->output = optarg;
		return 0;
	case OPTION_TO:
		return take_format(optarg, options, err);
	case OPTION_JSON:
		options->json = true;
		return 0;
	case OPTION_DEBUG_DIR:
		options->debug_dirs[options->debug_dir_count++] = optarg;
		return 0;
	case OPTION_SYMFS:
		options->symfs = optarg;
		return 0;
	case 'q':
		options->quiet = true;
		return 0;
	case 'h':
		options->help = true;
		return 0;
	case 'V':
		options->version = true;
		return 0;
	case ':':
		return fail_usage(err, "%s needs a value", word);
	default:
		if (optopt > 0 && optopt < OPTION_TO && !prec_starts_with(word, "--"))
			return fail_usage(err, "unknown option -%c", optopt);
		return fail_usage(err, "unknown option %s", word);
	}
}

static const char *misplaced_option(const struct options *options)
{
	const struct command *command = options->command;

	if (options->output && !command->writes_recording)
		return "-o";
	if (options->to && command->run != convert_run)
		return "--to";
	if (options->json && command->run != dump_run)
		return "--json";
	if (options->debug_dir_count && command->run != pack_run)
		return "--debug-dir";
	return options->symfs && command->run != pack_run ? "--symfs" : NULL;
}

static int take_operands(char **words, int count, struct options *options, struct prec_error *err)
{
	if (!count)
		return fail_usage(err, "name a command: info, dump, verify, convert or pack");
	for (size_t i = 0; i < PREC_COUNT_OF(commands); i++) {
		if (strcmp(words[0], commands[i].name) == 0)
			options->command = &commands[i];
	}
	if (!options->command)
		return fail_usage(err,
				  "'%s' is not a command: use info, dump, verify, convert or pack",
				  words[0]);
	if (count != 2)
		return fail_usage(err, "%s takes one recording", words[0]);
	options->input = words[1];

	const char *misplaced = misplaced_option(options);

	if (misplaced)
		return fail_usage(err, "%s is not an option of %s", misplaced, words[0]);
	if (options->command->writes_recording && !options->output)
		return fail_usage(err, "%s needs -o OUTPUT", words[0]);
	if (options->command->run == convert_run && !options->to)
		return fail_usage(err, "convert needs --to rec or --to perf");
	return 0;
}

int options_parse(int argc, char **argv, struct options *ret, struct prec_error *err)
{
	int code;

	*ret = (struct options){ .debug_dirs = calloc(argc + 1, sizeof(*ret->debug_dirs)) };
	if (!ret->debug_dirs)
		return prec_fail_memory(err);
	while ((code = getopt_long(argc, argv, ":o:qhV", long_options, NULL)) != -1) {
		if (take_option(code, argv[optind - 1], ret, err))
			return -1;
	}
	return ret->help || ret->version ? 0
					 : take_operands(argv + optind, argc - optind, ret, err);
}

void options_free(struct options *options)
{
	free(options->debug_dirs);
}
