/* The defaults of the options, and the rules for combining them. */
#include "recorder/options/options.h"

#include <stdlib.h>
#include <time.h>

#include "recorder/options/table.h"
#include "recorder/system/cpumap.h"

bool options_name_tasks(const struct rec_options *options)
{
	return options->pids.count || options->tids.count || options->user;
}

bool options_target_is_command(const struct rec_options *options)
{
	return !options_name_tasks(options) && !options->all_cpus && !options->cpus &&
	       !options->has_cgroups;
}

bool options_target_is_tasks(const struct rec_options *options)
{
	return options_name_tasks(options) || options_target_is_command(options);
}

static int check_combinations(const struct rec_options *o, struct prec_error *err)
{
	bool controlled = options_have_control(o);
	const struct {
		bool broken;
		const char *message;
	} rules[] = {
		{ o->frequency && o->period, "-F and -c cannot go together" },
		{ o->all_user && o->all_kernel, "--all-user and --all-kernel cannot go together" },
		{ o->user_callchains && o->kernel_callchains,
		  "--user-callchains and --kernel-callchains cannot go together" },
		{ o->all_cpus && options_name_tasks(o), "-a cannot go with -p, -t or -u" },
		{ o->has_cgroups && options_name_tasks(o), "cgroups cannot go with -p, -t or -u" },
		{ o->user && (o->pids.count || o->tids.count), "-u cannot go with -p or -t" },
		{ o->per_thread && (o->cpus || !options_target_is_tasks(o)),
		  "--per-thread needs a command, -p, -t or -u, and cannot go with -a, -C or cgroups" },
		{ o->per_thread && o->stat && !options_name_tasks(o),
		  "--stat --per-thread needs -p, -t or -u: a command's threads share its counters" },
		{ o->no_aggregation && !o->cpus && options_target_is_tasks(o),
		  "-A needs -a, -C or cgroups" },
		{ o->interval_count && !o->interval_ms, "--interval-count needs -I" },
		{ o->repeats && !o->line.operand_count, "-r needs a command" },
		{ o->repeats && (o->interval_ms || o->duration_ns || controlled),
		  "-r cannot go with -I, --timeout, --duration or --control" },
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

static int take_operands(struct rec_options *options, struct prec_error *err)
{
	const struct cli_line *line = &options->line;

	if (options->list) {
		bool has_pattern = !options->list_pattern && line->operand_count;

		if (has_pattern)
			options->list_pattern = line->operands[0];
		char **rest = line->operands + has_pattern;

		rest += line->operand_count > has_pattern && !strcmp(*rest, "--");
		if (rest < line->operands + line->operand_count)
			options->command = rest;
	} else if (line->operand_count) {
		options->command = line->operands;
	} else if (options_target_is_command(options) && !options->dry_run) {
		(void)refuse(err, "nothing to record");
		return advise(
			err, "give a command, or one of -p, -t, -u, -a, -C and -G; see rec --help");
	}
	return 0;
}

static int check_mode(const struct rec_options *options, unsigned mode, struct prec_error *err)
{
	const struct cli_option *misplaced = cli_misplaced(&options->line, mode);

	if (misplaced)
		return refuse(
			err, "%s %s --stat", cli_spell(misplaced->letter, misplaced->name).text,
			mode == WHEN_COUNTING ? "is for sampling, and cannot go with" : "needs");
	if (options->stat && mode != WHEN_COUNTING)
		return refuse(
			err, "put --stat before the other options, since it changes their meaning");
	return 0;
}

static int set_defaults(struct rec_options *options, int argc, struct prec_error *err)
{
	const char *sysfs = getenv("SYSFS_PATH");

	*options = (struct rec_options){
		.sysfs = sysfs && *sysfs ? sysfs : "/sys",
		.clockid = CLOCK_MONOTONIC,
		.output = "perf.rec",
		.compression_level = 1,
		.control_fd = -1,
		.ack_fd = -1,
		.serves_perfq = getenv(SERVES_PERFQ_VARIABLE),
	};
	unsetenv(SERVES_PERFQ_VARIABLE);
	/* An argument holds at most one of these, since each takes a value or is a long option. */
	options->events = calloc(argc + 1, sizeof(*options->events));
	return options->events ? 0 : prec_fail_memory(err);
}

int options_parse(struct rec_options *options, int argc, char **argv, struct prec_error *err)
{
	/* What a letter means depends on --stat, which may come after it. */
	bool counts = cli_has_option(&rec_program, WHEN_COUNTING, argc, argv, "stat");
	unsigned mode = counts ? WHEN_COUNTING : WHEN_SAMPLING;

	if (set_defaults(options, argc, err) ||
	    cli_parse(&rec_program, mode, argc, argv, options, &options->line, err))
		return -1;
	if (options->line.help || options->line.version)
		return 0;
	if (check_mode(options, mode, err))
		return -1;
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
	return take_operands(options, err);
}

void options_deinit(struct rec_options *options)
{
	free(options->pids.items);
	free(options->tids.items);
	free(options->events);
	free(options->traces.at);
	free(options->control_fifo);
	free(options->ack_fifo);
}
