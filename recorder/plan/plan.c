/* Making a plan, and its notices. */
#include "recorder/plan/plan.h"

#include <stdarg.h>
#include <stdlib.h>

#include "recorder/plan/steps.h"

int plan_init(struct event_plan *plan, const struct rec_options *options, struct prec_error *err)
{
	struct cpu_map wanted = { 0 };
	struct event_catalog catalog;
	bool failed;

	*plan = (struct event_plan){ .options = options };
	catalog_init(&catalog, options->sysfs);
	catalog.programs.options = options;
	failed = plan_choose_events(plan, &catalog, err) || plan_add_helpers(plan, &catalog, err) ||
		 plan_assign_cpus(plan, &catalog, &wanted, err) ||
		 plan_configure_attrs(plan, &wanted, err) ||
		 plan_configure_tracers(plan, &catalog, err);
	if (!failed && !options->stat)
		plan_choose_sizes(plan);
	catalog_deinit(&catalog);
	cpu_map_deinit(&wanted);
	return failed ? -1 : 0;
}

void plan_deinit(struct event_plan *plan)
{
	event_list_deinit(&plan->events);
	cpu_map_deinit(&plan->online);
	free(plan->notices);
}

int plan_notice(struct event_plan *plan, struct prec_error *err, const char *kind,
		const char *subject, const char *format, ...)
{
	struct rec_notice notice = { .kind = kind };
	va_list arguments;

	snprintf(notice.subject, sizeof(notice.subject), "%s", subject);
	va_start(arguments, format);
	vsnprintf(notice.message, sizeof(notice.message), format, arguments);
	va_end(arguments);
	for (size_t i = 0; i < plan->notice_count; i++) {
		if (strcmp(plan->notices[i].message, notice.message) == 0)
			return 0;
	}
	if (!prec_grow(plan->notices, plan->notice_capacity, plan->notice_count + 1))
		return prec_fail_memory(err);
	plan->notices[plan->notice_count++] = notice;
	return 0;
}
