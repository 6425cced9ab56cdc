/* --dry-run: the plan as a JSON array, with an object, on a line of its own, for each event. */
#include <inttypes.h>

#include "libformat/base/text.h"
#include "recorder/plan/plan.h"
#include "recorder/probe/places.h"

static void put_text(struct prec_buf *out, const char *key, const char *text)
{
	prec_buf_printf(out, ", \"%s\": ", key);
	if (text)
		prec_text_json(out, text, strlen(text));
	else
		prec_buf_text(out, "null");
}

static void put_field(void *out, const struct prec_value *value)
{
	static const char *const union_members[] = {
		"sample_period", "sample_freq", "wakeup_events", "wakeup_watermark",
		"config1",	 "config2",	"bp_addr",	 "bp_len",
	};

	for (size_t i = 0; i < PREC_COUNT_OF(union_members); i++) {
		if (strcmp(value->name, union_members[i]) == 0)
			return;
	}
	if (value->kind == PREC_VALUE_SIGNED)
		prec_buf_printf(out, ", \"%s\": %" PRId64, value->name, (int64_t)value->number);
	else
		prec_buf_printf(out, ", \"%s\": %" PRIu64, value->name, value->number);
}

/* A field that has two names appears under both, as it would to a C program. */
static void put_attr(struct prec_buf *out, const struct prec_attr *attr)
{
	prec_attr_visit(attr, &(struct prec_visitor){ put_field, out });
	prec_buf_printf(out, ", \"sample_period\": %" PRIu64 ", \"sample_freq\": %" PRIu64,
			attr->sample_period, attr->sample_freq);
	prec_buf_printf(out, ", \"wakeup_events\": %" PRIu32 ", \"wakeup_watermark\": %" PRIu32,
			attr->wakeup_events, attr->wakeup_watermark);
	prec_buf_printf(out, ", \"config1\": %" PRIu64 ", \"bp_addr\": %" PRIu64, attr->config1,
			attr->bp_addr);
	prec_buf_printf(out, ", \"config2\": %" PRIu64 ", \"bp_len\": %" PRIu64, attr->config2,
			attr->bp_len);
}

/* As the system call takes them, -1 is any CPU or every task; 0 is the command, yet to start. */
static void put_places(struct prec_buf *out, const struct event *event,
		       const struct pid_set *threads)
{
	prec_buf_text(out, ", \"cpus\": [");
	for (size_t i = 0; i < event->cpus.count; i++)
		prec_buf_printf(out, "%s%d", i ? ", " : "", event->cpus.cpus[i].number);
	prec_buf_text(out, "], \"threads\": [");
	if (event->cpu_wide || (!threads->count && !event->tool))
		prec_buf_text(out, event->cpu_wide ? "-1" : "0");
	for (size_t i = 0; !event->cpu_wide && !event->tool && i < threads->count; i++)
		prec_buf_printf(out, "%s%d", i ? ", " : "", (int)threads->items[i]);
	prec_buf_text(out, "]");
}

static void put_exits(struct prec_buf *out, const char *exits)
{
	struct probe_place place;

	prec_buf_text(out, ", \"exits\": [");
	while (places_next(&exits, &place))
		prec_buf_printf(out, "%" PRIu64 "%s", place.offset, *exits ? ", " : "");
	prec_buf_text(out, "]");
}

static void put_tracer(struct prec_buf *out, const struct event_plan *plan,
		       const struct event *event)
{
	const struct rec_options *options = plan->options;
	uint64_t bytes = event->is_tracer ? plan->aux_bytes : 0;
	uint64_t kept = bytes && options->snapshot_bytes ? options->snapshot_bytes : bytes;

	put_text(out, "tracer", event->is_tracer ? prec_tracer_name(event->tracer) : NULL);
	prec_buf_printf(out, ", \"aux_bytes\": %" PRIu64 ", \"aux_snapshot_bytes\": %" PRIu64,
			bytes, options->snapshot ? kept : 0);
}

static void put_event(struct prec_buf *out, const struct event_plan *plan,
		      const struct event *event, const struct pid_set *threads)
{
	prec_buf_text(out, "{\"name\": ");
	prec_text_json(out, event->name, strlen(event->name));
	put_text(out, "pmu", event->pmu);
	put_places(out, event, threads);
	prec_buf_printf(out, ", \"leader\": %zu", event->leader);
	put_text(out, "group_name", event->group_name);
	put_text(out, "cgroup_name", event->cgroup);
	put_text(out, "filter", event->filter);
	put_tracer(out, plan, event);
	put_text(out, "probe", event->probe);
	put_exits(out, event->is_at_exits ? event->places : NULL);
	put_text(out, "unit", event->unit);
	prec_buf_printf(out, ", \"scale\": %.17g, \"per_pkg\": %d, \"snapshot\": %d", event->scale,
			event->per_package, event->snapshot);
	put_attr(out, &event->attr);
	prec_buf_text(out, "}");
}

/* The tracker is worth showing beside a tracer, or if it opens where the first event does not. */
static bool is_shown(const struct event_plan *plan, const struct event *event)
{
	const struct event *first = plan->events.items;

	if (!event_is_helper(event) || plan->options->verbose || plan->aux_bytes)
		return true;
	return !event->lookout && !event->is_stopwatch &&
	       (event->cpu_wide || !cpu_map_equal(&event->cpus, &first->cpus));
}

void plan_put_json(const struct event_plan *plan, const struct pid_set *threads,
		   struct prec_buf *out)
{
	for (size_t i = 0; i < plan->events.count; i++) {
		if (!is_shown(plan, &plan->events.items[i]))
			continue;
		prec_buf_text(out, i ? ",\n  " : "[\n  ");
		put_event(out, plan, &plan->events.items[i], threads);
	}
	prec_buf_text(out, "\n]\n");
}
