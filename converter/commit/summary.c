/* The rows that describe a recording as a whole: `recordings`, `facts` and `events`. */
#include "converter/pipeline.h"
#include "libformat/record/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NS_PER_SECOND 1000000000

static int write_event(struct conversion *c, struct table *table, size_t index,
		       struct prec_error *err)
{
	const struct prec_event *event = &c->recording->defs.events.items[index];
	const struct event_total *total = &c->events[index];
	char made_name[PREC_EVENT_NAME_SIZE];
	const char *name = event->name;

	if (!name) {
		prec_event_name(&event->attr, event->pmu, made_name, sizeof(made_name));
		name = event->tracepoint ? event->tracepoint : made_name;
	}
	size_t room = strlen(name) + 1;
	char *base_name = malloc(room);

	if (!base_name)
		return prec_fail_memory(err);
	prec_event_base_name(name, base_name, room);
	struct value row[] = {
		value_int(total->id),
		value_int(c->id),
		value_string(name),
		value_string(base_name),
		value_string(event->pmu),
		value_int(event->attr.type),
		value_int((int64_t)event->attr.config),
		value_int((int64_t)event->attr.sample_type),
		value_id(event->leader ? conversion_event_id(c, event->leader - 1) : 0),
		value_string(event->group_name),
		value_string(event->cgroup),
		value_string(event->unit),
		event->scale > 0 ? value_real(event->scale) : value_null(),
		value_int((int64_t)total->samples),
		value_blob(event->stored_attr.data, event->stored_attr.size),
		value_string(total->table_name),
		value_int_if(total->has_period, (int64_t)total->period),
	};
	int result = TABLE_ADD(table, row, err);

	free(base_name);
	return result;
}

/* The wall-clock time of the recording's start, written into @text; NULL if it cannot be told. */
static const char *format_start(const struct conversion *c, char *text, size_t size)
{
	const struct prec_definitions *defs = &c->recording->defs;
	uint64_t wall_ns, clock_ns;
	struct tm parts;

	if (!prec_definitions_number(defs, PREC_FACT_WALL_NS, &wall_ns) ||
	    !prec_definitions_number(defs, PREC_FACT_CLOCK_NS, &clock_ns))
		return NULL;
	if (c->start_ns)
		wall_ns += c->start_ns - clock_ns;
	time_t seconds = (time_t)(wall_ns / NS_PER_SECOND);

	if (!gmtime_r(&seconds, &parts))
		return NULL;
	size_t length = strftime(text, size, "%Y-%m-%dT%H:%M:%S", &parts);

	snprintf(text + length, size - length, ".%03uZ",
		 (unsigned)(wall_ns % NS_PER_SECOND / 1000000));
	return text;
}

static int write_recording(struct conversion *c, struct table *table, struct prec_error *err)
{
	const struct prec_definitions *defs = &c->recording->defs;
	char started_at[64];
	struct value row[] = {
		value_int(c->id),
		value_string(c->path),
		value_string(c->recording->format),
		value_string(prec_status_name(c->recording->status)),
		value_string(prec_definitions_fact(defs, PREC_FACT_HOSTNAME)),
		value_string(prec_definitions_fact(defs, PREC_FACT_KERNEL)),
		value_string(prec_definitions_fact(defs, PREC_FACT_ARCH)),
		value_string(prec_definitions_fact(defs, PREC_FACT_COMMAND)),
		value_string(format_start(c, started_at, sizeof(started_at))),
		value_int_if(c->start_ns != 0, (int64_t)c->start_ns),
		value_int_if(c->start_ns != 0, (int64_t)c->time_ns),
		value_string(c->fingerprint),
		value_int((int64_t)c->recording->size),
	};

	return TABLE_ADD(table, row, err);
}

int summary_write(struct conversion *c, struct prec_error *err)
{
	const struct prec_definitions *defs = &c->recording->defs;
	struct table *recordings = table_open(c->pipeline->db, "recordings", err);
	struct table *events = table_open(c->pipeline->db, "events", err);
	struct table *facts = table_open(c->pipeline->db, "facts", err);

	if (!recordings || !events || !facts)
		return -1;
	for (size_t i = 0; i < defs->events.count; i++)
		if (c->events[i].id && write_event(c, events, i, err))
			return -1;
	for (size_t i = 0; i < defs->fact_count; i++) {
		struct value row[] = { value_int(c->id), value_string(defs->facts[i].key),
				       value_string(defs->facts[i].value) };

		if (TABLE_ADD(facts, row, err))
			return -1;
	}
	return write_recording(c, recordings, err);
}
