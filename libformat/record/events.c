#include "libformat/record/events.h"

#include "libformat/base/limits.h"
#include "libformat/record/sideband.h"

#include <stdlib.h>

enum {
	MAX_TRAILER_BYTES = 48
};

const char *prec_events_text(struct prec_events *events, const char *text)
{
	return prec_intern_text(&events->texts, text);
}

static bool copy_attr(struct prec_events *events, struct prec_event *event)
{
	uint8_t encoded[PREC_MAX_ATTR_BYTES];
	struct prec_bytes stored = event->stored_attr;

	if (!stored.size) {
		stored = (struct prec_bytes){ encoded, prec_attr_needed_size(&event->attr) };
		if (event->attr.size > stored.size && event->attr.size <= sizeof(encoded))
			stored.size = event->attr.size;
		prec_attr_encode(&event->attr, encoded, stored.size, events->big_endian);
	}
	int64_t number = prec_intern_add(&events->texts, stored.data, stored.size);

	if (number < 0)
		return false;
	event->stored_attr = events->texts.items[number];
	prec_attr_decode(&event->attr, stored.data, stored.size, events->big_endian);
	return true;
}

static int copy_texts(struct prec_events *events, struct prec_event *event, struct prec_error *err)
{
	const char **texts[] = { PREC_EVENT_TEXTS(event) };

	for (size_t i = 0; i < PREC_COUNT_OF(texts); i++) {
		if (!*texts[i])
			continue;
		if (strlen(*texts[i]) > PREC_MAX_TEXT_BYTES)
			return prec_fail(err, PREC_ERROR_LIMIT,
					 "an event has a text longer than the limit of %d bytes",
					 PREC_MAX_TEXT_BYTES);
		*texts[i] = prec_events_text(events, *texts[i]);
		if (!*texts[i])
			return prec_fail_memory(err);
	}
	return 0;
}

static void note_layout(struct prec_events *events, size_t index)
{
	const struct prec_attr *attr = &events->items[index].attr;

	if (events->items[index].flags & PREC_EVENT_TOOL)
		return;
	if (!events->defined++ || index == events->first) {
		events->first = index;
		events->id_pos = prec_attr_id_pos(attr);
		events->is_pos = prec_attr_is_pos(attr);
	}
	const struct prec_attr *first = &events->items[events->first].attr;

	events->trailers_differ |= prec_trailer_size(attr) != prec_trailer_size(first);
}

int prec_events_set(struct prec_events *events, size_t index, const struct prec_event *event,
		    struct prec_error *err)
{
	struct prec_event copy = *event;

	if (index >= PREC_MAX_EVENTS)
		return prec_fail(err, PREC_ERROR_LIMIT, "more events than the limit of %d",
				 PREC_MAX_EVENTS);
	if (copy.stored_attr.size > PREC_MAX_ATTR_BYTES)
		return prec_fail(err, PREC_ERROR_LIMIT,
				 "an attr is larger than the limit of %d bytes",
				 PREC_MAX_ATTR_BYTES);
	if (copy_texts(events, &copy, err))
		return -1;
	if (!copy_attr(events, &copy) || !prec_grow(events->items, events->capacity, index + 1))
		return prec_fail_memory(err);
	while (events->count <= index)
		events->items[events->count++] = (struct prec_event){ 0 };
	const struct prec_event *old = &events->items[index];

	events->defined -= old->stored_attr.size && !(old->flags & PREC_EVENT_TOOL);
	events->items[index] = copy;
	note_layout(events, index);
	return 0;
}

int prec_events_add_id(struct prec_events *events, struct prec_id id, struct prec_error *err)
{
	uint64_t *index = prec_map_find(&events->by_id, id.id);

	if (index) {
		struct prec_id *known = &events->ids[*index];

		known->event = id.event;
		known->cpu = id.cpu == -1 ? known->cpu : id.cpu;
		known->tid = id.tid == -1 ? known->tid : id.tid;
		return 0;
	}
	if (events->id_count >= PREC_MAX_IDS)
		return prec_fail(err, PREC_ERROR_LIMIT, "more event ids than the limit of %d",
				 PREC_MAX_IDS);
	if (!prec_grow(events->ids, events->id_capacity, events->id_count + 1))
		return prec_fail_memory(err);
	index = prec_map_insert(&events->by_id, id.id);
	if (!index)
		return prec_fail_memory(err);
	*index = events->id_count;
	events->ids[events->id_count++] = id;
	return 0;
}

const struct prec_id *prec_events_find_id(const struct prec_events *events, uint64_t id)
{
	const uint64_t *index = prec_map_find(&events->by_id, id);

	return index ? &events->ids[*index] : NULL;
}

static bool is_defined(const struct prec_events *events, size_t index)
{
	return index < events->count && events->items[index].stored_attr.size;
}

/* Why the records of event @index cannot be told from the first event's; NULL if they can. */
static const char *conflict(const struct prec_events *events, size_t index)
{
	const struct prec_attr *attr = &events->items[index].attr;

	if (attr->sample_id_all != events->items[events->first].attr.sample_id_all)
		return "only one of them has sample_id_all";
	if (events->id_pos < 0 || prec_attr_id_pos(attr) < 0)
		return "their samples carry no id";
	if (prec_attr_id_pos(attr) != events->id_pos || prec_attr_is_pos(attr) != events->is_pos)
		return "their records have the id in different places";
	return NULL;
}

bool prec_events_can_sample(const struct prec_events *events)
{
	for (size_t i = 0; i < events->count; i++)
		if (events->items[i].attr.sample_period)
			return true;
	return false;
}

bool prec_events_have_field(const struct prec_events *events, uint64_t field)
{
	for (size_t i = 0; i < events->count; i++)
		if (events->items[i].attr.sample_type & field)
			return true;
	return false;
}

int prec_events_check(const struct prec_events *events, struct prec_error *err)
{
	for (size_t i = 0; i < events->count; i++) {
		if (i == events->first || !is_defined(events, i) ||
		    events->items[i].flags & PREC_EVENT_TOOL)
			continue;
		const char *why = conflict(events, i);

		if (why)
			return prec_fail(err, PREC_ERROR_MALFORMED,
					 "events %zu and %zu cannot be told apart: %s",
					 events->first, i, why);
	}
	return 0;
}

static int owner_of_id(const struct prec_events *events, uint64_t id)
{
	const struct prec_id *known = prec_events_find_id(events, id);

	if (known)
		return is_defined(events, known->event) ? (int)known->event : -1;
	return id ? -1 : (int)events->first;
}

/* The owner whose id is at the right place of a trailer of @size bytes; or -1. */
static int owner_of_trailer(const struct prec_events *events, const uint8_t *record, size_t size)
{
	if (PREC_HEADER_BYTES + size > prec_header_load(record, events->big_endian).size)
		return -1;
	size_t end = prec_sideband_trailer_at(record, size, events->big_endian) + size;

	return owner_of_id(
		events, prec_load64(record + end - 8 * (size_t)events->is_pos, events->big_endian));
}

static int owner_of_sideband(const struct prec_events *events, const uint8_t *record)
{
	if (events->is_pos < 0)
		return (int)events->first;
	size_t size = prec_trailer_size(&events->items[events->first].attr);

	if (!events->trailers_differ)
		return owner_of_trailer(events, record, size);

	/* The size matters only where the trailer is found from the front; try each there is. */
	int owner = -1;

	for (size = MAX_TRAILER_BYTES; size >= 8 * (size_t)events->is_pos; size -= 8) {
		int candidate = owner_of_trailer(events, record, size);

		if (candidate >= 0 && prec_trailer_size(&events->items[candidate].attr) == size)
			return candidate;
		owner = candidate >= 0 ? candidate : owner;
	}
	return owner;
}

int prec_events_owner(const struct prec_events *events, const uint8_t *record)
{
	struct prec_header header = prec_header_load(record, events->big_endian);

	if (!events->defined || header.type >= PREC_RECORD_USER_START)
		return -1;
	/* A lone event needs no ids. */
	if (events->count - events->decoded == 1 && !events->incomplete)
		return 0;
	if (header.type != PERF_RECORD_SAMPLE)
		return owner_of_sideband(events, record);
	if (events->id_pos < 0)
		return events->defined == 1 ? (int)events->first : -1;
	size_t at = PREC_HEADER_BYTES + 8 * (size_t)events->id_pos;

	if (at + 8 > header.size)
		return -1;
	return owner_of_id(events, prec_load64(record + at, events->big_endian));
}

const struct prec_attr *prec_events_trailer_attr(const struct prec_events *events, int owner)
{
	if (owner >= 0)
		return &events->items[owner].attr;
	return events->defined ? &events->items[events->first].attr : NULL;
}

/* Where a record has its time; 0 if it has none. */
static size_t time_offset(const struct prec_events *events, int owner, const uint8_t *record,
			  struct prec_header header)
{
	const struct prec_attr *attr = prec_events_trailer_attr(events, owner);

	if (header.type >= PREC_RECORD_COUNT && header.type <= PREC_RECORD_LAST_OF_CONTAINER)
		return PREC_HEADER_BYTES;
	if (header.type >= PREC_RECORD_USER_START || !attr ||
	    !(attr->sample_type & PERF_SAMPLE_TIME))
		return 0;
	if (header.type == PERF_RECORD_SAMPLE)
		return owner < 0 ? 0 : prec_sample_time_offset(attr);
	size_t size = prec_trailer_size(attr);

	if (!size || PREC_HEADER_BYTES + size > header.size)
		return 0;
	return prec_sideband_trailer_at(record, size, events->big_endian) +
	       (attr->sample_type & PERF_SAMPLE_TID ? 8 : 0);
}

bool prec_events_time(const struct prec_events *events, int owner, const uint8_t *record,
		      uint64_t *ret)
{
	struct prec_header header = prec_header_load(record, events->big_endian);
	size_t at = time_offset(events, owner, record, header);

	if (!at || at + 8 > header.size)
		return false;
	uint64_t time = prec_load64(record + at, events->big_endian);

	if (time == UINT64_MAX)
		return false;
	*ret = time;
	return true;
}

void prec_events_free(struct prec_events *events)
{
	free(events->items);
	free(events->ids);
	prec_map_free(&events->by_id);
	prec_intern_free(&events->texts);
	*events = (struct prec_events){ 0 };
}
