/* Parsing any record, and the public ways to look into one. */
#include "libformat/record/record.h"

#include "libformat/record/interpreted.h"

enum prec_parse_result prec_record_parse(const struct prec_events *events, const uint8_t *data,
					 struct prec_record *ret)
{
	struct prec_header header = prec_header_load(data, events->big_endian);
	const char *failed;

	ret->type = header.type;
	ret->misc = header.misc;
	ret->bytes = (struct prec_bytes){ data, header.size };
	ret->event = -1;
	if (header.type != PERF_RECORD_SAMPLE && !prec_record_type_name(header.type))
		return PREC_UNKNOWN_TYPE;
	/* A record in a mapped file can be overwritten after its size was checked. */
	if (header.size < PREC_HEADER_BYTES)
		return PREC_MALFORMED;
	ret->event = prec_events_owner(events, data);
	if (header.type != PERF_RECORD_SAMPLE) {
		const struct prec_attr *attr = prec_events_trailer_attr(events, ret->event);

		ret->misc = prec_sideband_misc(attr, data, events->big_endian);
		failed = prec_sideband_parse(attr, data, events->big_endian, &ret->sideband,
					     &ret->sample);
	} else if (ret->event < 0) {
		return PREC_UNKNOWN_EVENT;
	} else {
		failed = prec_sample_parse(
			&events->items[ret->event].attr, data + PREC_HEADER_BYTES,
			header.size - PREC_HEADER_BYTES, events->big_endian, &ret->sample);
	}
	if (failed)
		return PREC_MALFORMED;
	if (header.type == PREC_RECORD_COUNT) {
		uint32_t event = ret->sideband.event;

		if (event >= events->count || !events->items[event].stored_attr.size)
			return PREC_UNKNOWN_EVENT;
		ret->event = (int)event;
	}
	return PREC_PARSED;
}

enum prec_lost_samples prec_lost_samples(const struct prec_events *events,
					 const struct prec_record *record)
{
	if (record->misc & PREC_MISC_LOST_SAMPLES_BPF)
		return PREC_LOST_BY_FILTER;
	if (record->sample.fields & PERF_SAMPLE_TIME)
		return record->sample.time ? PREC_LOST_IN_HARDWARE : PREC_LOST_AT_EXIT;
	if (record->event >= 0 && events->items[record->event].attr.read_format & PREC_FORMAT_LOST)
		return PREC_LOST_AT_EXIT;
	return PREC_LOST_IN_HARDWARE;
}

void prec_record_visit(const struct prec_record *record, const struct prec_visitor *visitor)
{
	if (record->type == PERF_RECORD_SAMPLE) {
		prec_sample_visit(&record->sample, visitor);
		return;
	}
	prec_sideband_visit(record->type, record->misc, &record->sideband, visitor);
	if (record->sample.fields) {
		prec_visit(visitor, PREC_VALUE_OBJECT, "sample_id", 0);
		prec_sample_visit(&record->sample, visitor);
		prec_visit(visitor, PREC_VALUE_END, NULL, 0);
	}
}

uint32_t prec_record_type(const struct prec_record *record)
{
	return record->type;
}

int prec_record_event(const struct prec_record *record)
{
	return record->event;
}

struct search {
	const char *name;
	int depth;
	bool found;
	struct prec_value value;
};

static void search_value(void *context, const struct prec_value *value)
{
	struct search *search = context;

	if (value->kind == PREC_VALUE_LIST || value->kind == PREC_VALUE_OBJECT) {
		search->depth++;
	} else if (value->kind == PREC_VALUE_END) {
		search->depth--;
	} else if (!search->depth && !search->found && strcmp(value->name, search->name) == 0) {
		search->found = true;
		search->value = *value;
	}
}

/* The body's field comes before the trailer's of the same name. */
static struct search search_record(const struct prec_record *record, const char *name)
{
	struct search search = { .name = name };
	const struct prec_visitor visitor = { search_value, &search };

	prec_visit(&visitor, PREC_VALUE_HEX, "misc", record->misc);
	if (record->type != PERF_RECORD_SAMPLE)
		prec_sideband_visit(record->type, record->misc, &record->sideband, &visitor);
	prec_sample_visit(&record->sample, &visitor);
	return search;
}

int prec_record_number(const struct prec_record *record, const char *field, uint64_t *ret)
{
	struct search search = search_record(record, field);

	if (!search.found || search.value.kind == PREC_VALUE_TEXT ||
	    search.value.kind == PREC_VALUE_BYTES)
		return 0;
	*ret = search.value.number;
	return 1;
}

const char *prec_record_text(const struct prec_record *record, const char *field)
{
	struct search search = search_record(record, field);

	if (!search.found || search.value.kind != PREC_VALUE_TEXT)
		return NULL;
	return (const char *)search.value.bytes.data;
}

size_t prec_record_callchain(const struct prec_record *record, uint64_t *addresses, size_t room)
{
	struct prec_words chain = prec_sample_chain(&record->sample);
	size_t count = 0;

	prec_chain_split(&chain);
	for (size_t i = 0; i < chain.count; i++) {
		uint64_t address = prec_word(chain, i);

		/* What follows is a cookie, and not an address. */
		if (address == PREC_CONTEXT_USER_DEFERRED)
			break;
		if (prec_is_context_marker(address))
			continue;
		if (count < room)
			addresses[count] = address;
		count++;
	}
	return count;
}
