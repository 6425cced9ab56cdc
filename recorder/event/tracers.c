#include "recorder/event/tracers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "libformat/cli/message.h"
#include "libformat/cli/path.h"
#include "recorder/event/terms.h"

/* For Intel PT's periods: a timing packet each 8 ticks of the crystal, and a sync each 16 KiB. */
#define USUAL_PT_EXPONENT 3

/* Intel PT's optional terms, each with the files in caps/ that say whether and which it takes. */
static const struct pt_term {
	const char *name, *feature, *values;
} pt_terms[] = {
	{ "mtc", "mtc", NULL },
	{ "mtc_period", "mtc", "mtc_periods" },
	{ "psb_period", "psb_cyc", "psb_periods" },
	{ "cyc", "psb_cyc", NULL },
	{ "cyc_thresh", "psb_cyc", "cycle_thresholds" },
	{ "ptw", "ptwrite", NULL },
	{ "fup_on_ptw", "ptwrite", NULL },
	{ "pwr_evt", "power_event_trace", NULL },
	{ "event", "event_trace", NULL },
	{ "notnt", "tnt_disable", NULL },
};

enum prec_tracer tracer_by_name(const char *pmu)
{
	static const char *const prefixes[] = {
		[PREC_TRACER_INTEL_PT] = "intel_pt", [PREC_TRACER_INTEL_BTS] = "intel_bts",
		[PREC_TRACER_CORESIGHT] = "cs_etm",  [PREC_TRACER_ARM_SPE] = "arm_spe",
		[PREC_TRACER_HISI_PTT] = "hisi_ptt",
	};

	for (size_t kind = 0; kind < PREC_COUNT_OF(prefixes); kind++)
		if (prefixes[kind] && prec_starts_with(pmu, prefixes[kind]))
			return (enum prec_tracer)kind;
	return PREC_TRACER_UNKNOWN;
}

/* A term that this kernel's format lacks is left out. */
static void set_default(struct event *event, const struct pmu *pmu, const char *term,
			uint64_t value)
{
	struct prec_error ignored;

	(void)pmu_set_format(pmu, term, value, &event->attr, &ignored);
}

static uint64_t pt_capability(const struct pmu *pmu, const char *name, uint64_t otherwise)
{
	return pmu_number(pmu, path_printf("caps/%s", name).text, 16, otherwise);
}

/* Of a mask of values: the highest up to the usual one, or else the lowest. */
static uint64_t usual_exponent(uint64_t values)
{
	uint64_t low = values & ((2 << USUAL_PT_EXPONENT) - 1);

	return low ? 63 - __builtin_clzll(low) : __builtin_ctzll(values);
}

static void set_pt_defaults(struct event *event, const struct pmu *pmu)
{
	uint64_t mtc_periods = pt_capability(pmu, "mtc_periods", 0);
	uint64_t psb_periods = pt_capability(pmu, "psb_periods", 0);

	set_default(event, pmu, "tsc", 1);
	set_default(event, pmu, "branch", 1);
	if (mtc_periods && pt_capability(pmu, "mtc", 1)) {
		set_default(event, pmu, "mtc", 1);
		set_default(event, pmu, "mtc_period", usual_exponent(mtc_periods));
	}
	if (psb_periods && pt_capability(pmu, "psb_cyc", 1))
		set_default(event, pmu, "psb_period", usual_exponent(psb_periods));
}

static int check_pt_term(const struct event *event, const struct pmu *pmu,
			 const struct pt_term *term, struct prec_error *err)
{
	uint64_t value = pmu_get_format(pmu, term->name, &event->attr);
	char list[256] = "0";

	if (value && !pt_capability(pmu, term->feature, 1))
		return refuse(err, "this CPU's %s does not have %s: its caps/%s is 0", pmu->name,
			      term->name, term->feature);
	uint64_t values = term->values ? pt_capability(pmu, term->values, 0) : UINT64_MAX;

	if (!value || (value < 64 && values >> value & 1))
		return 0;
	for (values &= ~UINT64_C(1); values; values &= values - 1)
		snprintf(list + strlen(list), sizeof(list) - strlen(list), ", %d",
			 __builtin_ctzll(values));
	return refuse(err, "this CPU's %s does not take %s=%" PRIu64 ", but only %s", pmu->name,
		      term->name, value, list);
}

static int finish_pt(struct event *event, const struct pmu *pmu, struct prec_error *err)
{
	/* Without it, the kernel refuses the term `branch`. */
	set_default(event, pmu, "pt", 1);
	for (size_t i = 0; i < PREC_COUNT_OF(pt_terms); i++)
		if (check_pt_term(event, pmu, &pt_terms[i], err))
			return -1;
	return 0;
}

uint64_t coresight_register(const struct pmu *pmu, int cpu, const char *name)
{
	return pmu_number(pmu, path_printf("cpu%d/%s", cpu, name).text, 16, 0);
}

/* Timestamps and the ids of threads, if every CPU's source has them: TSSIZE and CIDSIZE tell. */
static int set_coresight_defaults(struct event *event, const struct pmu *pmu,
				  struct prec_error *err)
{
	bool has_time = true, has_ids = true;
	struct folder_listing list;

	if (pmu_list(pmu, ".", &list, err))
		return -1;
	for (size_t i = 0; i < list.count; i++) {
		const char *name = list.entries[i]->d_name;
		uint64_t cpu;

		if (!prec_starts_with(name, "cpu") || !parse_number(name + 3, &cpu))
			continue;
		uint64_t idr0 = coresight_register(pmu, (int)cpu, "trcidr/trcidr0");

		has_time &= !idr0 || (idr0 >> 24 & 31);
		has_ids &= (coresight_register(pmu, (int)cpu, "trcidr/trcidr2") >> 5 & 31) == 4;
	}
	folder_listing_deinit(&list);
	set_default(event, pmu, "timestamp", has_time);
	set_default(event, pmu, "contextid", has_ids);
	return 0;
}

int tracer_apply_terms(struct event *event, const struct pmu *pmu, const char *terms,
		       struct prec_error *err)
{
	event->is_tracer = true;
	event->tracer = pmu->tracer;
	if (pmu->tracer == PREC_TRACER_INTEL_PT)
		set_pt_defaults(event, pmu);
	if (pmu->tracer == PREC_TRACER_ARM_SPE)
		set_default(event, pmu, "ts_enable", 1);
	if ((pmu->tracer == PREC_TRACER_CORESIGHT && set_coresight_defaults(event, pmu, err)) ||
	    event_apply_terms(event, pmu, false, terms, err))
		return -1;
	return pmu->tracer == PREC_TRACER_INTEL_PT ? finish_pt(event, pmu, err) : 0;
}
