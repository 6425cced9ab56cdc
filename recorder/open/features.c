/*
 * What older kernels lack. They say only EINVAL or E2BIG, which has many other causes, so each
 * feature that a refused attr uses is tried alone on a plain event, once in a run. Nothing is
 * tried until something has been refused.
 */
#include <errno.h>

#include "libformat/cli/message.h"
#include "recorder/open/opener.h"
#include "recorder/system/perf_event.h"

enum importance {
	HARMLESS, /* The result is the same without it. */
	WORTH_A_NOTICE,
	ESSENTIAL, /* It is what the user asked for. */
};

struct feature {
	const char *what;
	const char *since;
	enum importance importance;
	const char *consequence;

	/* An attr uses the feature if it has any of these bits, or this flag. */
	uint64_t sample_type, read_format, branch_sample_type;
	size_t flag;

	/* For the rest: whether an attr uses it, how to ask for it, and how to do without. */
	bool (*is_used)(const struct prec_attr *attr);
	void (*ask)(struct prec_attr *attr);
	void (*drop)(struct prec_attr *attr);
};

static bool inherits_reads(const struct prec_attr *attr)
{
	return attr->inherit && (attr->sample_type & PERF_SAMPLE_READ);
}

static void ask_inherited_reads(struct prec_attr *attr)
{
	attr->inherit = true;
	attr->sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
}

static void drop_inherit(struct prec_attr *attr)
{
	attr->inherit = false;
}

static bool inherits_group_reads(const struct prec_attr *attr)
{
	return attr->inherit && (attr->read_format & PERF_FORMAT_GROUP);
}

static void ask_inherited_group_reads(struct prec_attr *attr)
{
	attr->inherit = true;
	attr->read_format = PERF_FORMAT_GROUP;
}

static void drop_group_reads(struct prec_attr *attr)
{
	attr->read_format &= ~(uint64_t)PERF_FORMAT_GROUP;
}

static void use_plain_weight(struct prec_attr *attr)
{
	attr->sample_type |= PERF_SAMPLE_WEIGHT;
}

static bool uses_config3(const struct prec_attr *attr)
{
	return attr->config3;
}

static void ask_config3(struct prec_attr *attr)
{
	attr->config3 = 1;
}

static bool uses_config4(const struct prec_attr *attr)
{
	return attr->config4;
}

static void ask_config4(struct prec_attr *attr)
{
	attr->config4 = 1;
}

static bool limits_depth(const struct prec_attr *attr)
{
	return attr->sample_max_stack;
}

static void ask_depth(struct prec_attr *attr)
{
	attr->sample_max_stack = 1;
}

static void drop_depth(struct prec_attr *attr)
{
	attr->sample_max_stack = 0;
}

static void ask_interrupt_registers(struct prec_attr *attr)
{
	attr->sample_regs_intr = 1;
}

static void drop_deferred_output(struct prec_attr *attr)
{
	attr->defer_output = false;
}

static void drop_clock(struct prec_attr *attr)
{
	attr->clockid = 0;
}

#define FLAG(member) .flag = offsetof(struct prec_attr, member)

/* Newest first. */
/* clang-format off */
static const struct feature features[] = {
	{ "config4", "6.19", ESSENTIAL, .is_used = uses_config4, .ask = ask_config4 },
	{ "deferred call chains", "6.19", HARMLESS, FLAG(defer_callchain), .drop = drop_deferred_output },
	{ "counts in the samples of inherited events", "6.12", WORTH_A_NOTICE,
	  "new threads and children are not followed; use -a or -C to see them",
	  .is_used = inherits_reads, .ask = ask_inherited_reads, .drop = drop_inherit },
	{ "branch counters", "6.8", WORTH_A_NOTICE, "branches come without them",
	  .branch_sample_type = PREC_BRANCH_COUNTERS },
	{ "config3", "6.3", ESSENTIAL, .is_used = uses_config3, .ask = ask_config3 },
	{ "counts of lost records", "6.0", HARMLESS, .read_format = PREC_FORMAT_LOST },
	{ "build ids in mappings", "5.12", HARMLESS, FLAG(build_id) },
	{ "weights in parts", "5.12", HARMLESS,
	  .sample_type = PREC_SAMPLE_WEIGHT_STRUCT, .drop = use_plain_weight },
	{ "--code-page-size", "5.11", ESSENTIAL, .sample_type = PREC_SAMPLE_CODE_PAGE_SIZE },
	{ "--data-page-size", "5.11", ESSENTIAL, .sample_type = PREC_SAMPLE_DATA_PAGE_SIZE },
	{ "--all-cgroups", "5.7", ESSENTIAL, .sample_type = PERF_SAMPLE_CGROUP },
	{ "branch indexes", "5.7", HARMLESS, .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX },
	{ "BPF records", "5.1", HARMLESS, FLAG(bpf_event) },
	{ "kernel symbol records", "5.1", HARMLESS, FLAG(ksymbol) },
	{ "--phys-data", "4.14", ESSENTIAL, .sample_type = PERF_SAMPLE_PHYS_ADDR },
	{ "group reads of inherited events", "4.13", HARMLESS,
	  .is_used = inherits_group_reads, .ask = ask_inherited_group_reads,
	  .drop = drop_group_reads },
	{ "--namespaces", "4.12", ESSENTIAL, FLAG(namespaces) },
	{ "a depth for each event", "4.8", WORTH_A_NOTICE, "call chains have the kernel's own depth",
	  .is_used = limits_depth, .ask = ask_depth, .drop = drop_depth },
	{ "--overwrite", "4.7", ESSENTIAL, FLAG(write_backward) },
	{ "branches without flags and cycles", "4.5", HARMLESS,
	  .branch_sample_type = PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES },
	{ "switch records", "4.3", ESSENTIAL, FLAG(context_switch) },
	{ "a choice of clock", "4.1", WORTH_A_NOTICE,
	  "times are on the scheduler's clock, which other programs cannot read",
	  FLAG(use_clockid), .drop = drop_clock },
	{ "--intr-regs", "3.19", ESSENTIAL,
	  .sample_type = PERF_SAMPLE_REGS_INTR, .ask = ask_interrupt_registers },
	{ "a mark on exec", "3.16", WORTH_A_NOTICE, "an exec looks like a change of name",
	  FLAG(comm_exec) },
	{ "MMAP2 records", "3.16", WORTH_A_NOTICE, "mapped files are known by their paths alone",
	  FLAG(mmap2) },
	{ "--transaction", "3.13", ESSENTIAL, .sample_type = PERF_SAMPLE_TRANSACTION },
	{ "ids in a fixed place", "3.12", ESSENTIAL, .sample_type = PERF_SAMPLE_IDENTIFIER },
};
/* clang-format on */

_Static_assert(PREC_COUNT_OF(features) <= 32, "struct counter_opener has a bit for each");

static bool *flag_of(const struct feature *feature, struct prec_attr *attr)
{
	return (bool *)((char *)attr + feature->flag);
}

static bool is_used(const struct feature *feature, struct prec_attr *attr)
{
	return (attr->sample_type & feature->sample_type) ||
	       (attr->read_format & feature->read_format) ||
	       (attr->branch_sample_type & feature->branch_sample_type) ||
	       (feature->flag && *flag_of(feature, attr)) ||
	       (feature->is_used && feature->is_used(attr));
}

/* A software event refuses a branch filter that the kernel knows too, but with EOPNOTSUPP. */
static bool probe_is_refused(const struct feature *feature)
{
	struct prec_attr attr = kernel_plain_attr();
	int error;

	attr.sample_type = feature->sample_type;
	attr.read_format = feature->read_format;
	if (feature->branch_sample_type) {
		attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
		attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY |
					  feature->branch_sample_type;
	}
	if (feature->flag)
		*flag_of(feature, &attr) = true;
	if (feature->ask)
		feature->ask(&attr);
	error = kernel_try(&attr, 0, CPU_ANY);
	return error == EINVAL || error == E2BIG;
}

static bool is_missing(struct counter_opener *opener, size_t index)
{
	uint32_t bit = 1u << index;

	if (!(opener->probed & bit) && probe_is_refused(&features[index]))
		opener->missing |= bit;
	opener->probed |= bit;
	return opener->missing & bit;
}

static void drop(const struct feature *feature, struct prec_attr *attr)
{
	attr->sample_type &= ~feature->sample_type;
	attr->read_format &= ~feature->read_format;
	attr->branch_sample_type &= ~feature->branch_sample_type;
	if (feature->flag)
		*flag_of(feature, attr) = false;
	if (feature->drop)
		feature->drop(attr);
}

/* From all events at once, since the members of a group must agree, in inheriting too. */
static void drop_everywhere(struct counters *counters, const struct feature *feature)
{
	struct event_list *list = &counters->plan->events;

	for (size_t i = 0; i < list->count; i++) {
		struct event *event = &list->items[i];

		if (counters->opener->states[i].settled || !is_used(feature, &event->attr))
			continue;
		drop(feature, &event->attr);
		list->items[event->leader].attr.inherit &= event->attr.inherit;
	}
	for (size_t i = 0; i < list->count; i++)
		list->items[i].attr.inherit = list->items[list->items[i].leader].attr.inherit;
}

enum remedy drop_missing_feature(struct counters *counters, struct event *event,
				 struct prec_error *err)
{
	for (size_t i = 0; i < PREC_COUNT_OF(features); i++) {
		const struct feature *feature = &features[i];

		if (!is_used(feature, &event->attr) || !is_missing(counters->opener, i))
			continue;
		if (feature->importance == ESSENTIAL) {
			prec_error_set(err, PREC_ERROR_SYSTEM, 0, "this kernel does not have %s",
				       feature->what);
			return advise(err, "that takes Linux %s or later", feature->since);
		}
		drop_everywhere(counters, feature);
		if (feature->importance == WORTH_A_NOTICE &&
		    plan_notice(counters->plan, err, PREC_KIND(old_kernel), feature->what,
				"this kernel does not have %s (Linux %s), so %s", feature->what,
				feature->since, feature->consequence))
			return REMEDY_FAIL;
		return REMEDY_RETRY;
	}
	return REMEDY_NONE;
}
