/* The rows that describe a recording as a whole: `recordings`, `facts` and `events`. */
#include "converter/commit/commit.h"
#include "converter/tables/stored.h"
#include "libformat/base/clock.h"
#include "libformat/record/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A recording that does not say which event is its tracer leaves only the decoded one itself. */
static struct value tracer_of(const struct conversion *c, size_t index)
{
	if (!prec_events_is_decoded(&c->recording->defs.events, index))
		return value_null();
	int64_t id = conversion_event_id(c, (size_t)conversion_tracer(c));

	return value_int(id ? id : c->events[index].id);
}

static int write_event(struct conversion *c, size_t index, struct prec_error *err)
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
	double ns_per_period = coverage_ns_per_period(event, total);
	struct db_events row = {
		.id = value_int(total->id),
		.recording_id = value_int(c->id),
		.name = value_string(name),
		.base_name = value_string(base_name),
		.pmu = value_string(event->pmu),
		.type = value_int(event->attr.type),
		.config = value_int((int64_t)event->attr.config),
		.sample_type = value_int((int64_t)event->attr.sample_type),
		.leader_id =
			value_id(event->leader ? conversion_event_id(c, event->leader - 1) : 0),
		.group_name = value_string(event->group_name),
		.cgroup = value_string(event->cgroup),
		.unit = value_string(event->unit),
		.scale = event->scale > 0 ? value_real(event->scale) : value_null(),
		.samples = value_int((int64_t)total->samples),
		.attr = value_blob(event->stored_attr.data, event->stored_attr.size),
		.table_name = value_string(total->table_name),
		.period = value_int_if(total->has_period, (int64_t)total->period),
		.ns_per_period = ns_per_period > 0 ? value_real(ns_per_period) : value_null(),
		.decoded_from = tracer_of(c, index),
	};
	int result = ROW_ADD(c->output->db, &row, err);

	free(base_name);
	return result;
}

/* The wall-clock time of the recording's start, written into @text; NULL if it cannot be told. */
static const char *format_start(const struct conversion *c, char *text, size_t size)
{
	const struct prec_definitions *defs = &c->recording->defs;
	uint64_t wall_ns, then_ns;
	struct tm parts;

	if (!prec_definitions_number(defs, PREC_FACT_WALL_NS, &wall_ns) ||
	    !prec_definitions_number(defs, PREC_FACT_CLOCK_NS, &then_ns))
		return NULL;
	if (c->start_ns)
		wall_ns += c->start_ns - then_ns;
	time_t seconds = (time_t)(wall_ns / SECOND);

	if (!gmtime_r(&seconds, &parts))
		return NULL;
	size_t length = strftime(text, size, "%Y-%m-%dT%H:%M:%S", &parts);

	snprintf(text + length, size - length, ".%03uZ",
		 (unsigned)(wall_ns % SECOND / MILLISECOND));
	return text;
}

static int write_recording(struct conversion *c, struct prec_error *err)
{
	const struct prec_definitions *defs = &c->recording->defs;
	char started_at[64];
	struct db_recordings row = {
		.id = value_int(c->id),
		.path = value_string(c->path),
		.format = value_string(c->recording->format),
		.status = value_string(prec_status_name(c->recording->status)),
		.hostname = value_string(prec_definitions_fact(defs, PREC_FACT_HOSTNAME)),
		.kernel = value_string(prec_definitions_fact(defs, PREC_FACT_KERNEL)),
		.arch = value_string(prec_definitions_fact(defs, PREC_FACT_ARCH)),
		.command = value_string(prec_definitions_fact(defs, PREC_FACT_COMMAND)),
		.started_at = value_string(format_start(c, started_at, sizeof(started_at))),
		.start_ns = value_int_if(c->start_ns != 0, (int64_t)c->start_ns),
		.end_ns = value_int_if(c->start_ns != 0, (int64_t)c->time_ns),
		.fingerprint = value_string(c->fingerprint),
		.size = value_int((int64_t)c->recording->size),
	};
	struct db_sample_ranges range = {
		.recording_id = row.id,
		.first_id = value_int(c->last_sample_id - (int64_t)c->samples + 1),
		.last_id = value_int(c->last_sample_id),
		.kernel_id = value_int((int64_t)prec_events_first_id(&defs->events)),
		.has_every_call = value_int(c->has_every_call),
	};
	struct database *db = c->output->db;

	if (ROW_ADD(db, &range, err))
		return -1;
	return c->has_row ? stored_update_recording(db, &row, err) : ROW_ADD(db, &row, err);
}

int summary_write(struct conversion *c, struct prec_error *err)
{
	const struct prec_definitions *defs = &c->recording->defs;

	for (size_t i = 0; i < defs->events.count; i++)
		if (c->events[i].id && write_event(c, i, err))
			return -1;
	for (size_t i = 0; i < defs->fact_count; i++) {
		struct db_facts row = {
			.recording_id = value_int(c->id),
			.key = value_string(defs->facts[i].key),
			.value = value_string(defs->facts[i].value),
		};

		if (ROW_ADD(c->output->db, &row, err))
			return -1;
	}
	return write_recording(c, err);
}
