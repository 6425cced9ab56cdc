/*
 * Parsing the command line. What a letter means depends on --stat, which may come after it, so a
 * first pass looks for that alone. getopt_long is given every option of either mode, refused ones
 * too, so that each can be turned down by its own name.
 */
#include "recorder/options/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "libformat/base/bytes.h"
#include "recorder/event/cpumap.h"
#include "recorder/options/table.h"
#include "recorder/options/usage.h"

#define MAX_OPTIONS 256

/* getopt_long returns a letter, or this plus an index in `meanings`. */
#define FIRST_LONG_CODE 256

struct meaning {
	char letter;
	const char *name;
	const struct option_row *row; /* NULL for an option that is refused, */
	const char *advice;	      /* which may have this. */
};

/* The meanings that hold in one mode come first, and hide those of the other. */
struct syntax {
	enum option_modes mode;
	struct meaning meanings[MAX_OPTIONS];
	size_t count;
	struct option longs[MAX_OPTIONS + 1];
	size_t long_count;
	char letters[3 * MAX_OPTIONS];
};

static bool has_long(const struct syntax *syntax, const char *name)
{
	for (size_t i = 0; i < syntax->long_count; i++) {
		if (strcmp(syntax->longs[i].name, name) == 0)
			return true;
	}
	return false;
}

static void add_meaning(struct syntax *syntax, struct meaning meaning, int argument)
{
	if (meaning.name && !has_long(syntax, meaning.name))
		syntax->longs[syntax->long_count++] =
			(struct option){ meaning.name, argument, NULL,
					 FIRST_LONG_CODE + (int)syntax->count };
	if (meaning.letter && !strchr(syntax->letters, meaning.letter)) {
		char *end = strchr(syntax->letters, '\0');

		/* One colon for a required argument, and two for an optional one. */
		*end = meaning.letter;
		memset(end + 1, ':',
		       argument == optional_argument ? 2 : argument == required_argument);
	}
	syntax->meanings[syntax->count++] = meaning;
}

static int argument_of(const struct option_row *row)
{
	if (!row->value)
		return no_argument;
	return row->value[0] == '[' ? optional_argument : required_argument;
}

static void add_meanings(struct syntax *syntax, bool of_this_mode)
{
	for (const struct option_row *row = option_rows; row->modes; row++) {
		if (row->handle && !!(row->modes & syntax->mode) == of_this_mode)
			add_meaning(syntax, (struct meaning){ row->letter, row->name, row, NULL },
				    argument_of(row));
	}
	for (const struct refused_row *row = refused_rows; row->modes; row++) {
		if (!!(row->modes & syntax->mode) == of_this_mode)
			add_meaning(syntax,
				    (struct meaning){ row->letter, row->name, NULL, row->advice },
				    optional_argument);
	}
}

/* Also restarts getopt_long. */
static void syntax_init(struct syntax *syntax, enum option_modes mode)
{
	*syntax = (struct syntax){ .mode = mode, .letters = "+:" };
	add_meanings(syntax, true);
	add_meanings(syntax, false);
	optind = 0;
}

/* NULL for the codes that report an error. */
static const struct meaning *meaning_of(const struct syntax *syntax, int code)
{
	if (code >= FIRST_LONG_CODE)
		return &syntax->meanings[code - FIRST_LONG_CODE];
	for (size_t i = 0; i < syntax->count; i++) {
		if (syntax->meanings[i].letter == code)
			return &syntax->meanings[i];
	}
	return NULL;
}

static bool asks_for_counting(struct syntax *syntax, int argc, char **argv)
{
	int code;

	syntax_init(syntax, WHEN_COUNTING);
	while ((code = getopt_long(argc, argv, syntax->letters, syntax->longs, NULL)) != -1) {
		const struct meaning *meaning = meaning_of(syntax, code);

		if (meaning && meaning->name && strcmp(meaning->name, "stat") == 0)
			return true;
		/* The value of a refused option, such as -r 5, is not yet the command. */
		if (meaning && !meaning->row && optind < argc && argv[optind][0] != '-')
			optind++;
	}
	return false;
}

static int fail_unparsed(int code, const char *word, struct prec_error *err)
{
	if (code == ':')
		usage_error(err, "%s needs a value", word);
	else if (optopt >= FIRST_LONG_CODE)
		usage_error(err, "%.*s takes no value", (int)strcspn(word, "="), word);
	else if (optopt)
		usage_error(err, "unknown option -%c", optopt);
	else
		usage_error(err, "unknown or ambiguous option %s", word);
	return advise(err, "see rec --help");
}

static int take_option(struct options *options, const struct syntax *syntax, int code,
		       struct prec_error *err)
{
	const struct meaning *meaning = meaning_of(syntax, code);
	const struct option_row *row = meaning->row;
	char spelling[64];

	if (meaning->letter && meaning->name)
		snprintf(spelling, sizeof(spelling), "-%c (--%s)", meaning->letter, meaning->name);
	else if (meaning->letter)
		snprintf(spelling, sizeof(spelling), "-%c", meaning->letter);
	else
		snprintf(spelling, sizeof(spelling), "--%s", meaning->name);

	if (!row) {
		usage_error(err, "this recorder does not have perf's option %s", spelling);
		return meaning->advice ? advise(err, "%s", meaning->advice) : -1;
	}
	if (!(row->modes & syntax->mode))
		return refuse(err, "%s %s --stat", spelling,
			      syntax->mode == WHEN_COUNTING ? "is for sampling, and cannot go with"
							    : "needs");
	if (row->handle(options, (char *)options + row->field, optarg, err))
		return blame(err, "%s", spelling);
	return 0;
}

static bool names_tasks(const struct options *options)
{
	return options->pids.count || options->tids.count || options->user;
}

bool options_target_is_command(const struct options *options)
{
	return !names_tasks(options) && !options->all_cpus && !options->cpus &&
	       !options->has_cgroups;
}

bool options_target_is_tasks(const struct options *options)
{
	return names_tasks(options) || options_target_is_command(options);
}

static int check_combinations(const struct options *o, struct prec_error *err)
{
	bool controlled = o->control_fifo || o->control_fd >= 0;
	const struct {
		bool broken;
		const char *message;
	} rules[] = {
		{ o->frequency && o->period, "-F and -c cannot go together" },
		{ o->all_user && o->all_kernel, "--all-user and --all-kernel cannot go together" },
		{ o->user_callchains && o->kernel_callchains,
		  "--user-callchains and --kernel-callchains cannot go together" },
		{ o->all_cpus && names_tasks(o), "-a cannot go with -p, -t or -u" },
		{ o->has_cgroups && names_tasks(o), "cgroups cannot go with -p, -t or -u" },
		{ o->user && (o->pids.count || o->tids.count), "-u cannot go with -p or -t" },
		{ o->per_thread && (o->cpus || !options_target_is_tasks(o)),
		  "--per-thread needs a command, -p, -t or -u, and cannot go with -a, -C or cgroups" },
		{ o->per_thread && o->stat && !names_tasks(o),
		  "--stat --per-thread needs -p, -t or -u: a command's threads share its counters" },
		{ o->no_aggregation && !o->cpus && options_target_is_tasks(o),
		  "-A needs -a, -C or cgroups" },
		{ o->interval_count && !o->interval_ms, "--interval-count needs -I" },
		{ o->switch_max_files && !o->switch_output,
		  "--switch-max-files needs --switch-output" },
		{ o->switch_output && strcmp(o->output, "-") == 0,
		  "--switch-output needs a file, not -o -" },
		{ o->delay_ms == DELAY_UNTIL_ENABLED && !controlled,
		  "-D -1 needs --control, or nothing could start the events" },
	};

	for (size_t i = 0; i < PREC_COUNT_OF(rules); i++) {
		if (rules[i].broken)
			return refuse(err, "%s", rules[i].message);
	}
	return 0;
}

static int check_cpus(const char *text, struct prec_error *err)
{
	struct cpu_map map = { 0 };
	int result = cpu_map_parse(&map, text, err);

	cpu_map_deinit(&map);
	return result ? blame(err, "-C (--cpu)") : 0;
}

static int take_operands(struct options *options, int count, char **words, struct prec_error *err)
{
	if (options->list) {
		if (count > (options->list_pattern ? 0 : 1))
			return refuse(err, "--list takes one pattern; put it in quotes");
		if (count)
			options->list_pattern = words[0];
		return 0;
	}
	if (count)
		options->command = words;
	else if (options_target_is_command(options) && !options->dry_run) {
		usage_error(err, "nothing to record");
		return advise(
			err, "give a command, or one of -p, -t, -u, -a, -C and -G; see rec --help");
	}
	return 0;
}

static int set_defaults(struct options *options, int argc, struct prec_error *err)
{
	const char *sysfs = getenv("SYSFS_PATH");

	*options = (struct options){
		.sysfs = sysfs && *sysfs ? sysfs : "/sys",
		.call_graph = { .mode = CALL_GRAPH_FP, .stack_bytes = DEFAULT_STACK_BYTES },
		.clockid = CLOCK_MONOTONIC,
		.output = "perf.rec",
		.compression_level = 1,
		.control_fd = -1,
		.ack_fd = -1,
	};
	/* An argument holds at most one of these, since each takes a value or is a long option. */
	options->events = calloc(argc + 1, sizeof(*options->events));
	return options->events ? 0 : prec_fail_memory(err);
}

int options_parse(struct options *options, int argc, char **argv, struct prec_error *err)
{
	struct syntax syntax;
	int code;

	if (set_defaults(options, argc, err))
		return -1;
	syntax_init(&syntax,
		    asks_for_counting(&syntax, argc, argv) ? WHEN_COUNTING : WHEN_SAMPLING);
	while ((code = getopt_long(argc, argv, syntax.letters, syntax.longs, NULL)) != -1) {
		if (!meaning_of(&syntax, code))
			return fail_unparsed(code, argv[optind - 1], err);
		if (take_option(options, &syntax, code, err))
			return -1;
		if (options->help || options->version)
			return 0;
	}
	if (options->stat && syntax.mode != WHEN_COUNTING)
		return refuse(
			err, "put --stat before the other options, since it changes their meaning");
	if (options->for_each_cgroup && options->has_cgroups)
		return refuse(err, "-G and --for-each-cgroup cannot go together");
	if (options->for_each_cgroup)
		options->has_cgroups = true;

	/* As in perf. The kernel maps no ring for an event that both inherits and goes anywhere. */
	if (!options->stat &&
	    (options->per_thread || (options->tids.count && !options->pids.count)))
		options->no_inherit = true;
	if (check_combinations(options, err) || (options->cpus && check_cpus(options->cpus, err)))
		return -1;
	return take_operands(options, argc - optind, argv + optind, err);
}

void options_deinit(struct options *options)
{
	free(options->pids.items);
	free(options->tids.items);
	free(options->events);
	free(options->control_fifo);
	free(options->ack_fifo);
}
