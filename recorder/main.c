/* rec: records perf events into a container. */
#include <errno.h>
#include <stdlib.h>

#include "recorder/say.h"
#include "recorder/session/session.h"

static int print_plan(const struct plan *plan, struct prec_error *err)
{
	struct targets targets;
	int result = targets_init(&targets, plan->options, err);

	if (!result && plan_print_json(plan, targets.threads.items, targets.threads.count, stdout))
		result = prec_fail_os(err, errno, "cannot write to standard output");
	for (size_t i = 0; !result && i < plan->notice_count; i++)
		say("%s", plan->notices[i].message);
	targets_deinit(&targets);
	return result;
}

/* With a command, the small numbers are the command's. */
static int fail(const struct options *options, const struct prec_error *err)
{
	say_error(err);
	return options->command && !options->dry_run ? EXIT_OWN_FAILURE : EXIT_FAILURE;
}

static int plan_and_run(const struct options *options, char **argv)
{
	struct prec_error err;
	struct plan plan;
	int status;

	if (plan_init(&plan, options, &err)) {
		status = fail(options, &err);
		if (plan.bad_usage)
			status = EXIT_USAGE;
	} else {
		rings_plan_wakeups(&plan);
		if (options->dry_run)
			status = print_plan(&plan, &err) ? fail(options, &err) : EXIT_SUCCESS;
		else
			status = session_run(&plan, argv);
	}
	plan_deinit(&plan);
	return status;
}

static int run(const struct options *options, char **argv)
{
	struct prec_error err;

	say_set_quiet(options->quiet);
	if (options->help)
		options_print_help(stdout);
	else if (options->version)
		puts("rec " PREC_VERSION);
	else if (!options->list)
		return plan_and_run(options, argv);
	else if (events_print_list(options, stdout, &err))
		return fail(options, &err);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return EXIT_SUCCESS;
	prec_error_set(&err, PREC_ERROR_SYSTEM, errno, "cannot write to standard output");
	return fail(options, &err);
}

int main(int argc, char **argv)
{
	struct options options;
	struct prec_error err;
	int status;

	if (options_parse(&options, argc, argv, &err)) {
		say_error(&err);
		status = err.code == PREC_ERROR_MEMORY ? EXIT_OWN_FAILURE : EXIT_USAGE;
	} else {
		status = run(&options, argv);
	}
	options_deinit(&options);
	return status;
}
