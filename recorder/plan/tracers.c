/* What a hardware trace asks of the rest of the plan. */
#include <inttypes.h>
#include <unistd.h>

#include "libformat/cli/values.h"
#include "recorder/plan/steps.h"

/* The most that any Arm SPE can need, for a driver that does not say. */
#define SAFE_SPE_INTERVAL 4096

/* Intel PT can be decoded only from a sync packet. They are this far apart, times 2^psb_period. */
#define LEAST_PSB_BYTES UINT64_C(2048)

static int check_without_tracer(const struct rec_options *options, struct prec_error *err)
{
	if (!options->snapshot && !options->aux_pages)
		return 0;
	(void)refuse(err, "%s is for a hardware trace (AUX), and no event makes one",
		     options->snapshot ? "-S" : "the second size of -m");
	return advise(err, "add one such as -e intel_pt//u%s",
		      options->snapshot ? ", or use --overwrite to keep the latest samples" : "");
}

static int check_options(const struct rec_options *o, const struct event *tracer,
			 struct prec_error *err)
{
	const struct event_overrides *own = &tracer->overrides;
	const struct {
		bool broken;
		const char *message;
	} rules[] = {
		{ o->stat, "makes a hardware trace, which --stat cannot count" },
		{ o->has_clock,
		  "cannot go with -k: the kernel converts a trace's timestamps only to its own clock" },
		{ event_is_overwritten(tracer, o) && !o->snapshot,
		  "keeps its latest trace with -S, and not with --overwrite alone" },
		{ own->frequency || own->max_events || own->sample_read ||
			  own->branch_sample_type ||
			  (own->has_call_graph && own->call_graph.mode != CALL_GRAPH_NONE),
		  "takes no samples, so it cannot have freq, nr, call-graph, branch_type or the modifier S" },
		{ own->period > 1 && tracer->tracer && tracer->tracer != PREC_TRACER_ARM_SPE,
		  "traces everything, so it cannot have a period" },
		{ tracer->tracer == PREC_TRACER_INTEL_BTS && !o->per_thread,
		  "needs --per-thread, since its trace has no times by which to tell threads apart" },
		{ tracer->tracer && o->aux_pages == 1, "needs AUX rings of at least two pages" },
		{ tracer->filters_files && tracer->cpu_wide,
		  "can filter by a file only for a command, -p, -t or -u: the kernel refuses that for whole CPUs and cgroups, which have no one address space" },
	};

	for (size_t i = 0; i < PREC_COUNT_OF(rules); i++)
		if (rules[i].broken)
			return refuse(err, "%s %s", tracer->name, rules[i].message);
	if (o->aux_pages && o->snapshot_bytes > o->aux_pages * getpagesize())
		return refuse(err, "a snapshot of %s does not fit in an AUX ring of %s",
			      size_text(o->snapshot_bytes).text,
			      size_text(o->aux_pages * getpagesize()).text);
	return 0;
}

/* A CPU or a thread has one AUX ring, and a recording has one description of its trace. */
static int check_pair(const struct event *a, const struct event *b, struct prec_error *err)
{
	if (a->tracer != b->tracer)
		return refuse(err,
			      "%s and %s make different kinds of trace, and a recording holds one",
			      a->name, b->name);
	for (size_t i = 0; i < a->cpus.count; i++)
		if (cpu_map_find(&b->cpus, a->cpus.cpus[i], NULL))
			return refuse(
				err, "%s and %s would trace the same %s, which has one AUX ring",
				a->name, b->name, a->cpus.cpus[i].number < 0 ? "thread" : "CPU");
	return 0;
}

static int check_filters(struct event_plan *plan, const struct event *tracer, const struct pmu *pmu,
			 struct prec_error *err)
{
	uint64_t most = pmu_number(pmu, "nr_addr_filters", 10, 0);

	if (tracer->address_filters > most)
		return refuse(err, "%s has %u address filter%s, but its PMU takes at most %" PRIu64,
			      tracer->name, tracer->address_filters,
			      tracer->address_filters == 1 ? "" : "s", most);
	if (!(tracer->filters_kernel && tracer->attr.exclude_kernel) &&
	    !(tracer->filters_files && tracer->attr.exclude_user))
		return 0;
	return plan_notice(plan, err, PREC_KIND(never_counts), tracer->name,
			   "%s has an address filter in %s, which it does not trace", tracer->name,
			   tracer->attr.exclude_user ? "user space" : "the kernel");
}

static int check_pt(struct event_plan *plan, const struct event *tracer, const struct pmu *pmu,
		    struct prec_error *err)
{
	const struct rec_options *options = plan->options;
	uint64_t kept = options->snapshot_bytes ? options->snapshot_bytes
						: options->aux_pages * getpagesize();
	uint64_t apart = LEAST_PSB_BYTES << (pmu_get_format(pmu, "psb_period", &tracer->attr) & 15);

	if (options->snapshot && kept && kept <= apart &&
	    plan_notice(
		    plan, err, PREC_KIND(trace_settings), "-S",
		    "decoding can start only every %s of trace, so a snapshot of %s may give nothing; make it larger, or lower psb_period",
		    size_text(apart).text, size_text(kept).text))
		return -1;
	if (options->per_thread || pmu_get_format(pmu, "tsc", &tracer->attr))
		return 0;
	return plan_notice(
		plan, err, PREC_KIND(trace_settings), "tsc",
		"without tsc, nothing tells which thread a CPU's trace belongs to; add --per-thread");
}

/* The driver would raise a period that is too short, and not say so. */
static int configure_spe(struct event_plan *plan, struct event *tracer, const struct pmu *pmu,
			 struct prec_error *err)
{
	struct prec_attr *attr = &tracer->attr;
	uint64_t least = pmu_number(pmu, "caps/min_interval", 10, 0);
	uint64_t asked =
		tracer->overrides.period ? tracer->overrides.period : plan->options->period;

	if (plan->options->phys_data && pmu_set_format(pmu, "pa_enable", 1, attr, err) < 0)
		return -1;
	/* These mean nothing to the driver. They tell perf what a decoded sample will have. */
	attr->sample_type |= PERF_SAMPLE_DATA_SRC |
			     (pmu_get_format(pmu, "pa_enable", attr) ? PERF_SAMPLE_PHYS_ADDR : 0);
	attr->sample_period = asked > least ? asked : least ? least : SAFE_SPE_INTERVAL;
	if (!asked || asked >= least)
		return 0;
	return plan_notice(plan, err, PREC_KIND(rate_clamped), tracer->name,
			   "%s has a period of %" PRIu64 " and not %" PRIu64
			   ", since that is the least that its PMU takes",
			   tracer->name, least, asked);
}

static int configure_tracer(struct event_plan *plan, struct event *tracer, const struct pmu *pmu,
			    struct prec_error *err)
{
	for (const struct event *other = plan->events.items; other < tracer; other++)
		if (other->is_tracer && check_pair(other, tracer, err))
			return -1;
	if (check_options(plan->options, tracer, err) || check_filters(plan, tracer, pmu, err))
		return -1;
	tracer->attr.sample_period = tracer->overrides.period ? tracer->overrides.period : 1;
	if (tracer->tracer == PREC_TRACER_ARM_SPE)
		return configure_spe(plan, tracer, pmu, err);
	return tracer->tracer == PREC_TRACER_INTEL_PT ? check_pt(plan, tracer, pmu, err) : 0;
}

int plan_configure_tracers(struct event_plan *plan, const struct event_catalog *catalog,
			   struct prec_error *err)
{
	struct event_list *list = &plan->events;

	if (!event_list_tracer(list))
		return check_without_tracer(plan->options, err);
	for (struct event *event = list->items; event < list->items + list->count; event++)
		if (event->is_tracer &&
		    configure_tracer(plan, event, catalog_find_pmu(catalog, event->pmu), err))
			return -1;
	return 0;
}
