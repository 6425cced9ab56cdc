/* On which CPUs each event opens. The members of a group all get the same ones. */
#include <errno.h>
#include <limits.h>
#include <sched.h>

#include "libformat/cli/message.h"
#include "recorder/plan/steps.h"

/* *@left_out is how many of the CPUs of -C are not online. */
static int find_wanted_cpus(const struct event_plan *plan, struct cpu_map *wanted, size_t *left_out,
			    struct prec_error *err)
{
	const struct rec_options *options = plan->options;

	/* Counters need no ring, so one can follow a task and its children anywhere. */
	if (!options->cpus && options_target_is_tasks(options) &&
	    (options->stat || options->per_thread))
		return cpu_map_add(wanted, CPU_ANY, err);
	if (!options->cpus)
		return cpu_map_add_all(wanted, &plan->online, err);

	if (cpu_map_parse(wanted, options->cpus, err))
		return -1;
	*left_out = wanted->count;
	cpu_map_intersect(wanted, &plan->online);
	*left_out -= wanted->count;
	return 0;
}

static int check_wanted_cpus(struct event_plan *plan, const struct cpu_map *wanted, size_t left_out,
			     struct prec_error *err)
{
	const char *cpus = plan->options->cpus;

	if (!wanted->count)
		return refuse(err, "none of the CPUs %s is online", cpus);
	if (!left_out)
		return 0;
	return plan_notice(plan, err, PREC_KIND(cpu_offline), cpus,
			   "left out %zu of the CPUs %s, as offline or absent", left_out, cpus);
}

static int place_helper(const struct event_plan *plan, const struct cpu_map *wanted,
			struct event *helper, struct prec_error *err)
{
	if (helper->sideband_only && !helper->cpu_wide && cpu_map_find(wanted, CPU_ANY, NULL))
		return cpu_map_add(&helper->cpus, CPU_ANY, err);
	for (size_t i = 0; i < plan->online.count; i++) {
		struct cpu cpu = plan->online.cpus[i];

		if (!(helper->lookout == LOOKOUT_CPUS && cpu_map_find(wanted, cpu, NULL)) &&
		    cpu_map_add(&helper->cpus, cpu, err))
			return -1;
	}
	return 0;
}

/* Keep the first CPU of each package, or of each die where a package has several. */
static int keep_one_per_package(const char *sysfs, struct cpu_map *cpus, struct prec_error *err)
{
	struct prec_map seen = { 0 };
	size_t kept = 0;
	int result = 0;

	for (size_t i = 0; !result && i < cpus->count; i++) {
		uint32_t package = cpu_topology(sysfs, cpus->cpus[i], "physical_package_id", 0);
		uint32_t die = cpu_topology(sysfs, cpus->cpus[i], "die_id", 0);
		uint64_t *times = prec_map_insert(&seen, (uint64_t)package << 32 | die);

		if (!times)
			result = prec_fail_memory(err);
		else if (!(*times)++)
			cpus->cpus[kept++] = cpus->cpus[i];
	}
	cpus->count = kept;
	prec_map_free(&seen);
	return result;
}

static int place_group(struct event_plan *plan, const struct event_catalog *catalog,
		       const struct cpu_map *wanted, struct event *group, size_t size,
		       struct prec_error *err)
{
	bool uncore = false, per_package = false;
	struct cpu_map *cpus = &group->cpus;

	for (size_t i = 0; i < size; i++) {
		const struct pmu *pmu = catalog_find_pmu(catalog, group[i].pmu);

		uncore |= pmu && pmu->is_uncore;
		per_package |= group[i].per_package;
	}
	if (uncore || (group->takes_notes && cpu_map_find(wanted, CPU_ANY, NULL)))
		wanted = &plan->online;
	cpus->count = 0;
	if (event_is_helper(group) ? place_helper(plan, wanted, group, err)
				   : cpu_map_add_all(cpus, wanted, err))
		return -1;

	bool anywhere = cpu_map_find(cpus, CPU_ANY, NULL);

	for (size_t i = 0; i < size; i++) {
		const struct pmu *pmu = catalog_find_pmu(catalog, group[i].pmu);

		if (!pmu || !pmu->has_cpus)
			continue;
		if (!anywhere || !pmu->cpus.count)
			cpu_map_intersect(cpus, &pmu->cpus);
		else if (cpu_map_add_all(&group->reach, &pmu->cpus, err))
			return -1;
	}
	cpu_map_intersect(&group->reach, &plan->online);
	if (per_package && !anywhere && keep_one_per_package(catalog->sysfs, cpus, err))
		return -1;
	for (size_t i = 0; i < size; i++) {
		group[i].is_uncore = uncore || per_package;
		group[i].cpu_wide |= uncore || !options_target_is_tasks(plan->options);
		if (i && cpu_map_add_all(&group[i].cpus, cpus, err))
			return -1;
	}
	return 0;
}

/* An inherited function tracer would lose its filter. */
static bool cannot_be_inherited(const struct event *event)
{
	return event->filter && event_is_function_tracer(event);
}

/*
 * Where it is samples that matter, it watches whole CPUs instead. Counts and group reads
 * cannot be filtered by task, so those keep to their threads.
 */
static int keep_tracer_from_inheriting(struct event_plan *plan, struct event *group, size_t size,
				       struct prec_error *err)
{
	const struct rec_options *options = plan->options;
	const struct event_overrides *overrides = &group->overrides;
	bool inherits = overrides->has_inherit ? overrides->inherit : !options->no_inherit;
	const struct event *tracer = group;

	while (tracer < group + size && !cannot_be_inherited(tracer))
		tracer++;
	if (tracer == group + size || !inherits || group->cpu_wide)
		return 0;
	for (size_t i = 0; i < size; i++) {
		group[i].overrides.has_inherit = true;
		group[i].overrides.inherit = false;
	}
	if (size == 1 && !options->stat && !options->per_thread &&
	    !event_is_overwritten(group, options) && !overrides->sample_read) {
		group->target_only = group->cpu_wide = true;
		return 0;
	}
	return plan_notice(
		plan, err, PREC_KIND(not_inherited), tracer->name,
		"%s does not follow new threads and children; to include them, use -a or -G, or sample it outside a group and without --overwrite",
		tracer->name);
}

static int drop_events_without_cpus(struct event_plan *plan, struct prec_error *err)
{
	struct event_list *list = &plan->events;
	size_t asked_for = 0;

	for (size_t i = 0; i < list->count;) {
		const struct event *event = &list->items[i];

		if (event->tool || event->cpus.count) {
			asked_for += !event_is_helper(event) && !event->off_cpu;
			i++;
			continue;
		}
		if (!event->lookout &&
		    plan_notice(plan, err, PREC_KIND(event_dropped), event->name,
				"left out %s, since its PMU has none of the CPUs to be watched",
				event->name))
			return -1;
		event_list_remove(list, i);
	}
	return asked_for ? 0 : refuse(err, "no event's PMU has any of the CPUs to be watched");
}

/* A bare chroot or initramfs has no sysfs. The command inherits the CPUs that rec may use. */
static int assume_own_cpus(struct event_plan *plan, struct prec_error *err)
{
	unsigned long mask[CPU_NUMBER_LIMIT / LONG_BIT];
	cpu_set_t *allowed = (cpu_set_t *)mask;

	if (sched_getaffinity(0, sizeof(mask), allowed))
		return prec_fail_os(err, errno, "cannot tell which CPUs there are");
	for (int number = 0; number < CPU_NUMBER_LIMIT; number++)
		if (CPU_ISSET_S(number, sizeof(mask), allowed) &&
		    cpu_map_add(&plan->online, (struct cpu){ number }, err))
			return -1;
	return plan_notice(plan, err, PREC_KIND(no_sysfs), "",
			   "sysfs is not mounted, so only the %zu CPUs that rec may run on are "
			   "watched; for all: mount -t sysfs none /sys",
			   plan->online.count);
}

static int find_online_cpus(struct event_plan *plan, const char *sysfs, struct prec_error *err)
{
	if (!cpu_map_online(sysfs, &plan->online, err))
		return 0;
	return err->os_errno == ENOENT ? assume_own_cpus(plan, err) : -1;
}

int plan_assign_cpus(struct event_plan *plan, const struct event_catalog *catalog,
		     struct cpu_map *wanted, struct prec_error *err)
{
	struct event_list *list = &plan->events;
	size_t left_out = 0;

	if (find_online_cpus(plan, catalog->sysfs, err) ||
	    find_wanted_cpus(plan, wanted, &left_out, err) ||
	    check_wanted_cpus(plan, wanted, left_out, err))
		return -1;
	for (size_t i = 0, size; i < list->count; i += size) {
		size = event_list_group_size(list, i);
		if (!list->items[i].tool &&
		    (place_group(plan, catalog, wanted, &list->items[i], size, err) ||
		     keep_tracer_from_inheriting(plan, &list->items[i], size, err)))
			return -1;
	}
	return drop_events_without_cpus(plan, err);
}

/* A PMU's list of CPUs may have grown too. An uncore PMU moves its counters by itself. */
int plan_place_again(struct event_plan *plan, struct prec_error *err)
{
	struct event_list *list = &plan->events;
	struct cpu_map wanted = { 0 };
	struct event_catalog catalog;
	size_t left_out;

	catalog_init(&catalog, plan->options->sysfs);
	bool failed =
		catalog_load_pmus(&catalog, err) || find_wanted_cpus(plan, &wanted, &left_out, err);

	for (size_t i = 0, size; !failed && i < list->count; i += size) {
		struct event *group = &list->items[i];

		size = event_list_group_size(list, i);
		if (!group->tool && !group->is_uncore &&
		    !(group->reach.count && !cpu_map_find(&group->cpus, CPU_ANY, NULL)))
			failed = place_group(plan, &catalog, &wanted, group, size, err);
	}
	catalog_deinit(&catalog);
	cpu_map_deinit(&wanted);
	return failed ? -1 : 0;
}
