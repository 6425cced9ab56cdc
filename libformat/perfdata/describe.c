/*
 * Events' names, PMUs, groups and formats. A name comes from the first of these that has one: an
 * EVENT_UPDATE record, EVENT_DESC, simpleperf's list, the tracepoint's format, the obsolete table
 * of event types, the attr itself.
 */
#include "libformat/perfdata/survey.h"
#include "libformat/record/names.h"

int prec_pd_event_desc(struct prec_pd_survey *s, struct prec_cursor *c)
{
	uint32_t count = prec_cursor_u32(c);
	uint32_t attr_size = prec_cursor_u32(c);

	for (uint32_t i = 0; i < count && !c->failed; i++) {
		prec_cursor_take(c, attr_size);
		uint32_t id_count = prec_cursor_u32(c);
		const char *name = prec_pd_string(c);
		struct prec_words ids = prec_cursor_words(c, id_count, 1);
		const struct prec_id *id =
			ids.count ? prec_events_find_id(s->events, prec_word(ids, 0)) : NULL;

		/* Without an id, only a list of the same length can be matched by position. */
		if (c->failed || (!id && count != s->events->count))
			continue;
		uint32_t event = id ? id->event : i;

		if (prec_pd_set_if_unset(s, &s->events->items[event].name, name))
			return -1;
		for (size_t j = 0; !id && j < ids.count; j++) {
			if (prec_pd_add_id(s, (struct prec_id){ prec_word(ids, j), event, -1, -1 }))
				return -1;
		}
	}
	return 0;
}

int prec_pd_pmu_mappings(struct prec_pd_survey *s, struct prec_cursor *c)
{
	struct prec_map names = { 0 };
	uint32_t count = prec_cursor_u32(c);
	int result = 0;

	for (uint32_t i = 0; i < count && !c->failed && !result; i++) {
		uint32_t type = prec_cursor_u32(c);
		const char *name = prec_pd_string(c);

		if (!c->failed)
			result = prec_pd_remember(s, &names, type, name, strlen(name));
	}
	for (size_t i = 0; i < s->events->count && !result; i++) {
		struct prec_event *event = &s->events->items[i];
		const char *name = prec_map_get(&names, prec_pd_pmu_type(&event->attr));

		result = prec_pd_set_if_unset(s, &event->pmu, name);
	}
	prec_map_free(&names);
	return result;
}

int prec_pd_group_desc(struct prec_pd_survey *s, struct prec_cursor *c)
{
	uint32_t count = prec_cursor_u32(c);

	for (uint32_t i = 0; i < count && !c->failed; i++) {
		const char *name = prec_pd_string(c);
		uint32_t leader = prec_cursor_u32(c);
		uint64_t end = (uint64_t)leader + prec_cursor_u32(c);

		c->failed |= end > s->events->count;
		if (strcmp(name, "{anon_group}") == 0)
			name = NULL;
		for (size_t member = leader; member < end && !c->failed; member++) {
			struct prec_event *event = &s->events->items[member];

			c->failed = event->leader != 0;
			if (c->failed)
				break;
			event->leader = leader + 1;
			if (prec_pd_set_if_unset(s, &event->group_name, name))
				return -1;
		}
	}
	return 0;
}

/* The table of event types goes by config alone: note the configs that several types use. */
static int find_shared_configs(struct prec_pd_survey *s)
{
	struct prec_map types = { 0 };
	int result = 0;

	for (size_t i = 0; i < s->events->count && s->names_by_config.count && !result; i++) {
		const struct prec_attr *attr = &s->events->items[i].attr;
		uint64_t *type = prec_map_insert(&types, attr->config);

		if (!type)
			result = prec_fail_memory(s->err);
		else if (*type && *type != attr->type + 1ull)
			prec_map_remove(&s->names_by_config, attr->config);
		else
			*type = attr->type + 1ull;
	}
	prec_map_free(&types);
	return result;
}

static int finish_event(struct prec_pd_survey *s, struct prec_event *event)
{
	uint64_t config = event->attr.config;
	char made_up[PREC_EVENT_NAME_SIZE];

	if (event->attr.type == PERF_TYPE_TRACEPOINT &&
	    (prec_pd_set_if_unset(s, &event->tracepoint,
				  prec_map_get(&s->tracepoint_names, config)) ||
	     prec_pd_set_if_unset(s, &event->format, prec_map_get(&s->tracepoint_formats, config))))
		return -1;
	if (event->attr.type == PREC_PD_TYPE_TOOL && config && config <= PREC_PD_TOOL_SYSTEM_TIME &&
	    prec_pd_set_if_unset(s, &event->unit, "ns"))
		return -1;
	/* The simpleperf that first wrote this section is about the first to adjust addresses. */
	if (s->features[PREC_PD_SIMPLEPERF_META_INFO].present)
		event->flags |= PREC_EVENT_ADJUSTED_CALLERS;
	if (prec_pd_is_tracer(s, event))
		event->flags |= PREC_EVENT_TRACER;
	if (prec_pd_set_if_unset(s, &event->name, event->tracepoint) ||
	    prec_pd_set_if_unset(s, &event->name, prec_map_get(&s->names_by_config, config)))
		return -1;
	if (event->name)
		return 0;
	prec_event_name(&event->attr, event->pmu, made_up, sizeof(made_up));
	return prec_pd_set_if_unset(s, &event->name, made_up);
}

int prec_pd_finish_events(struct prec_pd_survey *s)
{
	if (find_shared_configs(s))
		return -1;
	for (size_t i = 0; i < s->events->count; i++) {
		if (finish_event(s, &s->events->items[i]))
			return -1;
	}
	return 0;
}
