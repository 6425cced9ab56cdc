#include "recorder/plan/tracer_info.h"

#include <stdlib.h>

#include "recorder/event/tracers.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#define CORESIGHT_HEADER_VERSION 1
#define ETM3_MAGIC 0x3030303030303030
#define ETM4_MAGIC 0x4040404040404040
#define ETE_MAGIC 0x5050505050505050
#define ETE_ARCHITECTURE 0x5a13 /* The low half of its TRCDEVARCH. */

struct description {
	const struct event_plan *plan;
	const struct event *tracer;
	const struct pmu *pmu;
	struct prec_buf words;
};

static void put(struct description *d, uint64_t word)
{
	prec_buf_put(&d->words, &word, sizeof(word));
}

static bool is_per_cpu(const struct description *d)
{
	return !cpu_map_find(&d->tracer->cpus, CPU_ANY, NULL);
}

/* As PREC_PT_SWITCHES has it. */
static uint64_t kind_of_switches(const struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].attr.context_switch)
			return list->items[i].cpu_wide ? 3 : 2;
	return 0;
}

static void describe_pt(struct description *d, struct tick_conversion ticks)
{
	const char *filter = d->tracer->filter ? d->tracer->filter : "";
	char ratio[SYSFS_TEXT_BYTES];
	const char *colon =
		pmu_read(d->pmu, ".", "tsc_art_ratio", "", ratio) ? strchr(ratio, ':') : NULL;
	size_t length = strlen(filter);
	const uint64_t words[] = {
		[PREC_PT_PMU_TYPE] = d->pmu->type,
		[PREC_PT_TIME_SHIFT] = ticks.shift,
		[PREC_PT_TIME_MULT] = ticks.mult,
		[PREC_PT_TIME_ZERO] = ticks.zero,
		[PREC_PT_HAS_TIME_ZERO] = ticks.has_zero,
		[PREC_PT_TSC_BIT] = pmu_format_mask(d->pmu, "tsc"),
		[PREC_PT_NORETCOMP_BIT] = pmu_format_mask(d->pmu, "noretcomp"),
		[PREC_PT_SWITCHES] = kind_of_switches(&d->plan->events),
		[PREC_PT_IS_SNAPSHOT] = d->plan->options->snapshot,
		[PREC_PT_IS_PER_CPU] = is_per_cpu(d),
		[PREC_PT_MTC_BIT] = pmu_format_mask(d->pmu, "mtc"),
		[PREC_PT_MTC_PERIOD_BITS] = pmu_format_mask(d->pmu, "mtc_period"),
		[PREC_PT_TSC_CTC_NUMERATOR] = colon ? strtoull(ratio, NULL, 10) : 0,
		[PREC_PT_TSC_CTC_DENOMINATOR] = colon ? strtoull(colon + 1, NULL, 10) : 0,
		[PREC_PT_CYC_BIT] = pmu_format_mask(d->pmu, "cyc"),
		[PREC_PT_MAX_NONTURBO_RATIO] = pmu_number(d->pmu, "max_nonturbo_ratio", 10, 0),
		[PREC_PT_FILTER_LENGTH] = length,
	};

	prec_buf_put(&d->words, words, sizeof(words));
	for (size_t at = 0; length && at <= length; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, filter + at, strnlen(filter + at, sizeof(word)));
		put(d, word);
	}
	put(d, pmu_number(d->pmu, "caps/event_trace", 16, 0));
}

/* The attr's config has the bits of ETMv3's ETMCR, which the driver moves to those of TRCCONFIGR.
 */
static uint64_t etm4_configuration(const struct description *d)
{
	static const struct {
		uint32_t in_attr, in_register;
	} bits[] = {
		{ 1 << 8, 1 << 3 },	       /* branch_broadcast */
		{ 1 << 12, 1 << 4 },	       /* cycacc */
		{ 1 << 14, 1 << 6 },	       /* contextid1 */
		{ 1 << 15, 1 << 7 | 1 << 15 }, /* contextid2 */
		{ 1 << 29, 1 << 12 },	       /* retstack */
	};
	uint64_t value = pmu_get_format(d->pmu, "timestamp", &d->tracer->attr) ? 1 << 11 : 0;

	for (size_t i = 0; i < PREC_COUNT_OF(bits); i++)
		value |= d->tracer->attr.config & bits[i].in_attr ? bits[i].in_register : 0;
	return value;
}

/* Its kind, the CPU, how many words follow, its configuration, its trace id, and its registers. */
static void describe_source(struct description *d, int cpu)
{
	static const char *const etm3[] = { "mgmt/etmccer", "mgmt/etmidr" };
	static const char *const ete[] = {
		"trcidr/trcidr0",     "trcidr/trcidr1",	 "trcidr/trcidr2", "trcidr/trcidr8",
		"mgmt/trcauthstatus", "mgmt/trcdevarch", /* ETMv4 lacks the last. */
	};
	bool is_old = !coresight_register(d->pmu, cpu, "trcidr/trcidr0");
	bool is_ete =
		(uint16_t)coresight_register(d->pmu, cpu, "mgmt/trcdevarch") == ETE_ARCHITECTURE;
	size_t count = is_old ? PREC_COUNT_OF(etm3) : PREC_COUNT_OF(ete) - !is_ete;

	put(d, is_old ? ETM3_MAGIC : is_ete ? ETE_MAGIC : ETM4_MAGIC);
	put(d, cpu);
	put(d, 2 + count);
	put(d, is_old ? d->tracer->attr.config : etm4_configuration(d));
	put(d, 0x10 + 2 * cpu);
	for (size_t i = 0; i < count; i++)
		put(d, coresight_register(d->pmu, cpu, is_old ? etm3[i] : ete[i]));
}

static void describe_coresight(struct description *d)
{
	const struct cpu_map *cpus = is_per_cpu(d) ? &d->tracer->cpus : &d->plan->online;

	put(d, CORESIGHT_HEADER_VERSION);
	put(d, (uint64_t)d->pmu->type << 32 | cpus->count);
	put(d, d->plan->options->snapshot);
	for (size_t i = 0; i < cpus->count; i++)
		describe_source(d, cpus->cpus[i].number);
}

static void describe(struct description *d, struct tick_conversion ticks)
{
	const uint64_t plain[] = { d->pmu->type, ticks.shift,	 ticks.mult,
				   ticks.zero,	 ticks.has_zero, d->plan->options->snapshot };

	switch (d->tracer->tracer) {
	case PREC_TRACER_INTEL_PT:
		describe_pt(d, ticks);
		break;
	case PREC_TRACER_CORESIGHT:
		describe_coresight(d);
		break;
	case PREC_TRACER_ARM_SPE:
		put(d, d->pmu->type);
		put(d, is_per_cpu(d));
		break;
	case PREC_TRACER_HISI_PTT:
		put(d, d->pmu->type);
		break;
	default: /* Intel BTS has these, and they are all that is known of a stranger. */
		prec_buf_put(&d->words, plain, sizeof(plain));
	}
}

int plan_describe_tracer(const struct event_plan *plan, struct tick_conversion ticks,
			 struct prec_tracer_info *ret, struct prec_error *err)
{
	const struct event *tracer = event_list_tracer(&plan->events);
	struct pmu pmu = { .sysfs = plan->options->sysfs, .type = tracer->attr.type };
	struct description d = { .plan = plan, .tracer = tracer, .pmu = &pmu };

	snprintf(pmu.name, sizeof(pmu.name), "%s", tracer->pmu);
	describe(&d, ticks);
	if (d.words.failed) {
		prec_buf_free(&d.words);
		return prec_fail_memory(err);
	}
	*ret = (struct prec_tracer_info){ tracer->tracer, (void *)d.words.data,
					  d.words.size / sizeof(uint64_t) };
	return 0;
}

bool plan_cpu_id(const struct event_plan *plan, char text[CPU_ID_BYTES])
{
	if (pseudofs_read(text, CPU_ID_BYTES, AT_FDCWD,
			  "%s/devices/system/cpu/cpu%d/regs/identification/midr_el1",
			  plan->options->sysfs, plan->online.cpus[0].number))
		return true;
#if defined(__x86_64__)
	unsigned vendor[3], version, ignored;

	__cpuid(0, ignored, vendor[0], vendor[2], vendor[1]);
	__cpuid(1, version, ignored, ignored, ignored);
	unsigned family = version >> 8 & 0xf, model = version >> 4 & 0xf;

	snprintf(text, CPU_ID_BYTES, "%.12s,%u,%u,%u", (const char *)vendor,
		 family + (family == 0xf ? version >> 20 & 0xff : 0),
		 model + (family >= 6 ? version >> 12 & 0xf0 : 0), version & 0xf);
	return true;
#else
	return false;
#endif
}
