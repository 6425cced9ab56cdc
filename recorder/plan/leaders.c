/*
 * Events that Intel's cores count only in a certain group. A top-down metric must be led by
 * `slots`, and neither can take samples then. Where there is `mem-loads-aux`, `mem-loads` works
 * only after it.
 */
#include "libformat/cli/message.h"
#include "recorder/event/terms.h"
#include "recorder/plan/steps.h"

/* Of a config: the event's code, and above it the unit mask. */
#define SELECTOR(event) ((event)->attr.config & 0xffff)
#define METRIC_BITS 0x0700

static const struct leader_rule {
	const char *name;
	uint64_t leader, follower, ignored;
	bool is_for_metrics;
} rules[] = {
	{ "slots", 0x0400, 0x8000, METRIC_BITS, true },
	{ "mem-loads-aux", 0x8203, 0x01cd, 0, false },
};

struct regrouping {
	const struct event_catalog *catalog;
	const struct leader_rule *rule;
	struct event_list from, *to;
	struct prec_map placed; /* Indexes in `from`. */
};

/* The event's PMU, if the rule holds for it. */
static const struct pmu *pmu_under_rule(const struct regrouping *r, const struct event *event)
{
	const struct pmu *pmu = catalog_find_pmu(r->catalog, event->pmu);
	char alias[NAME_MAX + 1], terms[SYSFS_TEXT_BYTES];

	return pmu && pmu->is_core && event->attr.type == pmu->type &&
			       pmu_find_alias(pmu, r->rule->name, alias, terms)
		       ? pmu
		       : NULL;
}

static bool needs_leader(const struct regrouping *r, const struct event *event)
{
	return (SELECTOR(event) & ~r->rule->ignored) == r->rule->follower &&
	       pmu_under_rule(r, event);
}

static bool can_lead(const struct regrouping *r, const struct event *event)
{
	return SELECTOR(event) == r->rule->leader && pmu_under_rule(r, event);
}

static bool is_alone(const struct event_list *list, size_t index)
{
	return event_list_group_size(list, list->items[index].leader) == 1;
}

/* Metrics that are in no group share one, since a core has one counter for `slots`. */
static bool belongs_with(const struct regrouping *r, size_t index, size_t follower)
{
	const struct event *event = &r->from.items[index], *other = &r->from.items[follower];

	if (event->leader == other->leader)
		return true;
	return r->rule->is_for_metrics && is_alone(&r->from, index) &&
	       is_alone(&r->from, follower) && (needs_leader(r, event) || can_lead(r, event)) &&
	       event_is_in_cgroup(event, other->cgroup) &&
	       event->attr.exclude_user == other->attr.exclude_user &&
	       event->attr.exclude_kernel == other->attr.exclude_kernel;
}

/* It counts in the follower's modes and cgroup. */
static int make_leader(const struct regrouping *r, const struct event *follower,
		       struct prec_error *err)
{
	const struct pmu *pmu = pmu_under_rule(r, follower);
	struct event *event = event_list_add_copy(r->to, follower, err);
	const char *name = r->rule->name;

	if (!event)
		return -1;
	event->attr.config = event->attr.config1 = event->attr.config2 = 0;
	event->attr.precise_ip = event->overrides.precise_max = 0;
	event->scale = 1;
	event->is_default = event->only_counts = true;
	if (event_apply_terms(event, pmu, event->one_core_type, name, err))
		return -1;
	return event->one_core_type ? event_set_text(&event->name, err, "%s/%s/", pmu->name, name)
				    : event_set_text(&event->name, err, "%s", name);
}

static int place(struct regrouping *r, size_t index, size_t leader, struct prec_error *err)
{
	if (prec_map_find(&r->placed, index))
		return 0;
	struct event *event = event_list_add_copy(r->to, &r->from.items[index], err);

	if (!event)
		return -1;
	event_join_group(r->to, leader);
	return prec_map_insert(&r->placed, index) ? 0 : prec_fail_memory(err);
}

/* Append the group that the event at @follower is to be in. */
static int add_led_group(struct regrouping *r, size_t follower, struct prec_error *err)
{
	size_t leader = r->to->count, given = 0;

	while (given < r->from.count &&
	       !(belongs_with(r, given, follower) && can_lead(r, &r->from.items[given])))
		given++;
	if (given < r->from.count ? place(r, given, leader, err)
				  : make_leader(r, &r->from.items[follower], err))
		return -1;
	for (size_t i = 0; i < r->from.count; i++)
		if (belongs_with(r, i, follower) && place(r, i, leader, err))
			return -1;
	for (size_t i = leader; i < r->to->count; i++)
		r->to->items[i].only_counts |= i == leader || (r->rule->is_for_metrics &&
							       needs_leader(r, &r->to->items[i]));
	return 0;
}

/* The first event that needs a leader, and takes the one at @index with it; or the list's end. */
static size_t find_follower(const struct regrouping *r, size_t index)
{
	size_t i = 0;

	while (i < r->from.count &&
	       !(needs_leader(r, &r->from.items[i]) && belongs_with(r, index, i)))
		i++;
	return i;
}

static int regroup(struct regrouping *r, struct prec_error *err)
{
	for (size_t i = 0; i < r->from.count; i++) {
		size_t follower = find_follower(r, i);
		size_t leader = r->to->count - (i - r->from.items[i].leader);

		if (prec_map_find(&r->placed, i))
			continue;
		if (follower < r->from.count ? add_led_group(r, follower, err)
					     : place(r, i, leader, err))
			return -1;
	}
	return 0;
}

static int check_samplers(const struct event_list *list, struct prec_error *err)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->items[i];
		const struct event *sampler = event_list_sampler(list, event->leader);

		if (!event->only_counts || event->leader == i ||
		    (!sampler->only_counts && sampler->overrides.sample_read))
			continue;
		(void)refuse(err, "%s cannot take samples", event->name);
		return advise(
			err,
			"count it with --stat, or read it with each sample: -e '{cycles,%s}:S'",
			event->name);
	}
	return 0;
}

int plan_add_leaders(struct event_plan *plan, const struct event_catalog *catalog,
		     struct prec_error *err)
{
	for (const struct leader_rule *rule = rules; rule < rules + PREC_COUNT_OF(rules); rule++) {
		struct regrouping r = { catalog, rule, plan->events, &plan->events, { 0 } };

		plan->events = (struct event_list){ 0 };
		int result = regroup(&r, err);

		event_list_deinit(&r.from);
		prec_map_free(&r.placed);
		if (result)
			return -1;
	}
	return plan->options->stat ? 0 : check_samplers(&plan->events, err);
}
