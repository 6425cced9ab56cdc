#include "converter/details/counters/quantities.h"

#include "libformat/record/names.h"

#include <stdio.h>

/* The events that the metrics view uses. It knows both of the first two as "clock". */
static const char *const quantities[] = {
	"task-clock",
	"cpu-clock",
	"context-switches",
	"cpu-migrations",
	"page-faults",
	"cycles",
	"instructions",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"branches",
	"branch-misses",
	"cache-references",
	"cache-misses",
	"L1-dcache-loads",
	"L1-dcache-load-misses",
	"L1-icache-loads",
	"L1-icache-load-misses",
	"LLC-loads",
	"LLC-load-misses",
	"dTLB-loads",
	"dTLB-load-misses",
	"iTLB-loads",
	"iTLB-load-misses",
};

static bool is_generic(const struct prec_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static bool has_pmu(const struct prec_event *event, const char *prefix)
{
	return event->pmu && prec_starts_with(event->pmu, prefix);
}

static bool is_of_arm_core(const struct prec_event *event)
{
	return has_pmu(event, "armv") || has_pmu(event, "apple_");
}

static bool is_of_core(const struct prec_event *event)
{
	return event->attr.type == PERF_TYPE_RAW || has_pmu(event, "cpu_") || is_of_arm_core(event);
}

static bool has_several_arm_cores(const struct prec_events *events)
{
	const char *first = NULL;

	for (size_t i = 0; i < events->count; i++) {
		const struct prec_event *e = &events->items[i];

		if (is_of_arm_core(e) && first && strcmp(first, e->pmu) != 0)
			return true;
		first = is_of_arm_core(e) ? e->pmu : first;
	}
	return false;
}

/* Recent perf gives a generic name the CPU's own code. */
static const char *name_of(const struct prec_event *event, const char *base_name)
{
	uint64_t own_config = event->attr.config, config;
	uint32_t own_type = event->attr.type, type;

	if (is_generic(&event->attr))
		own_config = (uint32_t)own_config;
	else if (is_of_core(event) &&
		 (prec_event_lookup(base_name, &own_type, &own_config) != PREC_MATCH_FOUND ||
		  own_type == PERF_TYPE_SOFTWARE))
		return NULL;
	for (size_t i = 0; i < PREC_COUNT_OF(quantities); i++)
		if (prec_event_lookup(quantities[i], &type, &config) == PREC_MATCH_FOUND &&
		    own_type == type && own_config == config)
			return strstr(quantities[i], "clock") ? "clock" : quantities[i];
	return NULL;
}

static struct event_quantity describe(const struct prec_event *event, const char *base_name)
{
	const struct prec_attr *attr = &event->attr;
	struct event_quantity quantity = { 0 };
	size_t length = 0;

	if (event->flags & PREC_EVENT_TOOL)
		return quantity;
	quantity.name = name_of(event, base_name);
	quantity.can_take_turns =
		attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
		attr->type != PERF_TYPE_BREAKPOINT && !(event->flags & PREC_EVENT_SNAPSHOT);
	if (!quantity.name || !strcmp(quantity.name, "clock") ||
	    !(attr->exclude_user || attr->exclude_kernel || attr->exclude_hv))
		return quantity;
	if (!attr->exclude_user)
		quantity.modes[length++] = 'u';
	if (!attr->exclude_kernel)
		quantity.modes[length++] = 'k';
	if (!attr->exclude_hv)
		quantity.modes[length] = 'h';
	return quantity;
}

struct quantity_finder {
	struct prec_intern counted, halves;
	struct prec_map twins; /* By halves and core: how many there have been. */
	bool is_big_little;
};

/* An event can be asked for twice, and then the second halves belong together. */
static int find_halves(struct quantity_finder *finder, const char *base_name, const char *cgroup,
		       const char *core, struct event_quantity *quantity, struct prec_error *err)
{
	struct prec_intern *keys = &finder->halves;
	int64_t kind = detail_number(keys, err, "%s %s %s", base_name, quantity->modes, cgroup);
	int64_t half =
		kind < 0 ? -1 : detail_number(keys, err, "%lld of %s", (long long)kind, core);
	uint64_t *twins = half < 0 ? NULL : prec_map_insert(&finder->twins, half);

	if (!twins)
		return prec_fail_memory(err);
	quantity->halves = (uint32_t)(kind + 1) << 8 | (uint8_t)(*twins)++;
	return 0;
}

static int find_one(struct quantity_finder *finder, const struct prec_event *event, bool was_opened,
		    struct event_quantity *ret, struct prec_error *err)
{
	uint32_t core_type =
		is_generic(&event->attr) ? event->attr.config >> PREC_CONFIG_PMU_SHIFT : 0;
	const char *cgroup = event->cgroup ? event->cgroup : "";
	char base_name[PREC_EVENT_NAME_SIZE], core[PREC_EVENT_NAME_SIZE] = "";

	prec_event_base_name(event->name ? event->name : "", base_name, sizeof(base_name));
	*ret = describe(event, base_name);
	if (has_pmu(event, "cpu_") || (finder->is_big_little && is_of_arm_core(event)))
		snprintf(core, sizeof(core), "%s", event->pmu);
	else if (core_type)
		snprintf(core, sizeof(core), "%u", core_type);
	if (*core && find_halves(finder, base_name, cgroup, core, ret, err))
		return -1;
	size_t known = finder->counted.count;

	if (ret->name && was_opened &&
	    detail_number(&finder->counted, err, "%s %s %s %s", ret->name, ret->modes, core,
			  cgroup) < 0)
		return -1;
	if (finder->counted.count == known)
		ret->name = NULL;
	return 0;
}

int quantities_find(const struct detail_context *ctx, struct event_quantity *ret,
		    struct prec_error *err)
{
	const struct prec_events *events = ctx->events;
	struct quantity_finder finder = { .is_big_little = has_several_arm_cores(events) };
	int result = 0;

	for (size_t i = 0; i < events->count && !result; i++)
		result = find_one(&finder, &events->items[i],
				  ctx->traits[i].has_ids || !events->id_count, &ret[i], err);
	prec_intern_free(&finder.counted);
	prec_intern_free(&finder.halves);
	prec_map_free(&finder.twins);
	return result;
}
