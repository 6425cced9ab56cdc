/* rec: records perf events into a container. */
#include <stdlib.h>

#include "libformat/cli/message.h"
#include "recorder/event/list.h"
#include "recorder/session/session.h"

static int print_plan(const struct event_plan *plan, struct prec_error *err)
{
	struct target_tasks targets;
	struct prec_buf text = { 0 };
	int result = targets_init(&targets, plan->options, err);

	if (!result) {
		plan_put_json(plan, &targets.threads, &text);
		result = print_buf(&text, err);
	}
	for (size_t i = 0; !result && i < plan->notice_count; i++)
		say("%s", plan->notices[i].message);
	prec_buf_free(&text);
	targets_deinit(&targets);
	return result;
}

static int plan_and_run(const struct rec_options *options, char **argv)
{
	struct prec_error err;
	struct event_plan plan;
	int status;

	if (plan_init(&plan, options, &err)) {
		status = say_failure(&err);
		if (status != EXIT_USAGE && !options->dry_run)
			status = session_failure_status(options);
	} else if (options->dry_run) {
		status = print_plan(&plan, &err) ? say_failure(&err) : EXIT_SUCCESS;
	} else {
		status = session_run(&plan, argv);
	}
	plan_deinit(&plan);
	return status;
}

int main(int argc, char **argv)
{
	struct rec_options options;
	struct prec_error err;
	int status;

	if (options_parse(&options, argc, argv, &err))
		status = say_failure(&err) == EXIT_USAGE ? EXIT_USAGE : EXIT_OWN_FAILURE;
	else if (options.line.help || options.line.version)
		status = cli_print_about(&options.line, &err) ? say_failure(&err) : EXIT_SUCCESS;
	else if (options.list)
		status = events_print_list(&options, &err) ? say_failure(&err) : EXIT_SUCCESS;
	else
		status = plan_and_run(&options, argv);
	options_deinit(&options);
	return status;
}
