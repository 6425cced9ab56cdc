/*
 * The layout of an exported perf.data. A file is header, ids, attrs, records, feature table and
 * features, with the header filled in last. A pipe has the attrs and features first, as records.
 */
#include "libformat/base/io.h"
#include "libformat/perfdata/export_parts.h"
#include "libformat/perfdata/pruned.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	ROUND_BYTES = 512 << 10,
	/* What fits into an ATTR record. */
	MAX_PIPE_ID_BYTES =
		(PREC_MAX_RECORD_BYTES & ~7) - PREC_HEADER_BYTES - PREC_EXPORT_ATTR_BYTES,
};

void prec_export_put_attr(struct prec_buf *out, const struct prec_export_event *event)
{
	uint8_t *at = prec_buf_extend(out, PREC_EXPORT_ATTR_BYTES);

	if (at)
		prec_attr_encode(&event->attr, at, PREC_EXPORT_ATTR_BYTES, out->big_endian);
}

static int flush(struct prec_export *export, struct prec_error *err)
{
	if (export->out.failed)
		return prec_fail_memory(err);
	if (prec_write_all(export->fd, export->out.data, export->out.size))
		return prec_fail_os(err, errno, "cannot write %s", export->name);
	export->written += export->out.size;
	export->out.size = 0;
	return 0;
}

static struct prec_attr older_attr(struct prec_attr attr)
{
	attr.sample_type &= PREC_SAMPLE_KNOWN;
	attr.branch_sample_type &= PREC_BRANCH_COUNTERS - 1;
	attr.defer_callchain = attr.defer_output = false;
	attr.aux_action = 0;
	return attr;
}

static int choose_events(struct prec_export *export, struct prec_error *err)
{
	const struct prec_events *events = &export->recording->defs.events;
	uint64_t spare_id = 1;

	export->events = calloc(events->count + 1, sizeof(*export->events));
	if (!export->events)
		return prec_fail_memory(err);
	export->event_count = events->count;
	for (size_t i = 0; i < events->count; i++)
		export->events[i].ids.big_endian = events->big_endian;
	for (size_t i = 0; i < events->id_count; i++) {
		if (events->ids[i].event < events->count)
			prec_buf_u64(&export->events[events->ids[i].event].ids, events->ids[i].id);
	}
	for (size_t i = 0; i < events->count; i++) {
		struct prec_export_event *event = &export->events[i];

		if (!events->items[i].stored_attr.size || events->items[i].flags & PREC_EVENT_TOOL)
			continue;
		event->source = &events->items[i];
		event->attr = older_attr(event->source->attr);
		prec_pd_mark_attr(&export->recording->defs, event->source, &event->attr);
		event->position = export->written_event_count++;
		while (!event->ids.size && prec_events_find_id(events, spare_id))
			spare_id++;
		if (!event->ids.size)
			prec_buf_u64(&event->ids, spare_id++);
		if (event->ids.failed)
			return prec_fail_memory(err);
	}
	if (!export->written_event_count)
		return prec_fail(err, PREC_ERROR_ARGUMENT,
				 "the recording has no event that a perf.data can describe");
	return 0;
}

/* Each counter's CPU and thread, which tell whose totals a sample reads, and what was watched. */
static void put_id_index(struct prec_export *export)
{
	const struct prec_events *events = &export->recording->defs.events;

	for (size_t n = 0; n < events->id_count; n++) {
		const struct prec_id *id = &events->ids[n];

		if (id->event >= events->count || !export->events[id->event].source ||
		    !(export->events[id->event].attr.sample_type & PERF_SAMPLE_TID) ||
		    (id->cpu < 0 && id->tid < 0))
			continue;
		const uint64_t words[] = { 1, id->id, 0, (int64_t)id->cpu, (int64_t)id->tid };
		size_t start = prec_record_begin(&export->out, PREC_PD_RECORD_ID_INDEX, 0);

		for (size_t i = 0; i < PREC_COUNT_OF(words); i++)
			prec_buf_u64(&export->out, words[i]);
		prec_record_end(&export->out, start);
	}
}

static void put_file_front(struct prec_export *export)
{
	struct prec_buf *out = &export->out;
	uint64_t ids_offset = PREC_PD_FILE_HEADER_BYTES;

	prec_buf_zeros(out, PREC_PD_FILE_HEADER_BYTES);
	for (size_t i = 0; i < export->event_count; i++) {
		if (export->events[i].source)
			prec_buf_put(out, export->events[i].ids.data, export->events[i].ids.size);
	}
	export->attrs_offset = out->size;
	for (size_t i = 0; i < export->event_count; i++) {
		const struct prec_export_event *event = &export->events[i];

		if (!event->source)
			continue;
		prec_export_put_attr(out, event);
		prec_buf_u64(out, ids_offset);
		prec_buf_u64(out, event->ids.size);
		ids_offset += event->ids.size;
	}
	export->data_offset = out->size;
}

static void put_piped_feature(struct prec_buf *out, unsigned number, const struct prec_buf *section)
{
	size_t start, padding = -section->size % 8;

	switch (number) {
	case PREC_PD_BUILD_ID: /* Its entries are records already. */
		prec_buf_put(out, section->data, section->size);
		break;
	case PREC_PD_TRACING_DATA:
		start = prec_record_begin(out, PREC_PD_RECORD_TRACING_DATA, 0);
		prec_buf_u32(out, section->size + padding);
		prec_record_end(out, start);
		prec_buf_put(out, section->data, section->size);
		prec_buf_zeros(out, padding);
		break;
	default:
		start = prec_record_begin(out, PREC_PD_RECORD_FEATURE, 0);
		prec_buf_u64(out, number);
		prec_buf_put(out, section->data, section->size);
		size_t size = out->size - start;

		/* perf would take padding for a later version's fields. */
		if (prec_record_end(out, start)) {
			out->size = start + size;
			prec_buf_fill_in(out, start + offsetof(struct prec_header, size), 2, size);
		}
	}
}

static int put_pipe_front(struct prec_export *export, struct prec_error *err)
{
	struct prec_buf *out = &export->out;
	struct prec_buf section = { .big_endian = out->big_endian };
	int result = 0;

	prec_buf_u64(out, PREC_PD_MAGIC);
	prec_buf_u64(out, PREC_PD_PIPE_HEADER_BYTES);
	for (size_t i = 0; i < export->event_count; i++) {
		const struct prec_export_event *event = &export->events[i];

		if (!event->source)
			continue;
		if (event->ids.size > MAX_PIPE_ID_BYTES) {
			prec_error_set(err, PREC_ERROR_LIMIT, 0,
				       "an event has more ids than perf's pipe form can hold");
			return advise(err, "write to a file");
		}
		size_t start = prec_record_begin(out, PREC_PD_RECORD_ATTR, 0);

		prec_export_put_attr(out, event);
		prec_buf_put(out, event->ids.data, event->ids.size);
		prec_record_end(out, start);
	}
	for (unsigned number = 0; number < PREC_EXPORT_FEATURES && result >= 0; number++) {
		section.size = 0;
		result = prec_export_feature(export, number, &section, err);
		if (result > 0 && section.size)
			put_piped_feature(out, number, &section);
	}
	/* An empty one past the last tells perf that the header is over. */
	section.size = 0;
	put_piped_feature(out, PREC_EXPORT_FEATURES, &section);
	prec_buf_free(&section);
	return result < 0 ? -1 : 0;
}

static int put_front(struct prec_export *export, struct prec_error *err)
{
	if (choose_events(export, err) || (export->as_pipe && put_pipe_front(export, err)))
		return -1;
	if (!export->as_pipe)
		put_file_front(export);
	put_id_index(export);
	prec_export_first_records(export);
	int is_described = prec_export_tracer(export, err);

	if (is_described < 0)
		return -1;
	/* perf refuses a whole file whose trace has no description. */
	export->omitted.trace = !is_described && export->recording->trace_count;
	for (size_t i = 0; is_described && i < export->recording->trace_count; i++)
		if (prec_export_trace_piece(export, i, err) || flush(export, err))
			return -1;
	return 0;
}

int prec_export_create(const struct prec_recording *recording, int fd, const char *name,
		       bool as_pipe, struct prec_export **ret, struct prec_error *err)
{
	struct prec_export *export = calloc(1, sizeof(*export));

	if (!export)
		return prec_fail_memory(err);
	*export = (struct prec_export){ recording, fd, name, .as_pipe = as_pipe };
	export->out.big_endian = export->chain.big_endian = export->stack.big_endian =
		export->trace_index.big_endian = recording->defs.events.big_endian;
	if (put_front(export, err)) {
		prec_export_destroy(export);
		return -1;
	}
	for (size_t i = 0; i < recording->attachment_count; i++)
		export->omitted.attachments +=
			recording->attachments[i].info.kind != PREC_ATTACHMENT_PERF_FEATURE &&
			recording->attachments[i].info.kind != PREC_ATTACHMENT_FRAMES;
	*ret = export;
	return 0;
}

/* The records are sorted, so a round can end anywhere, unless an earlier sample is held back. */
static int end_round(struct prec_export *export, struct prec_error *err)
{
	if (!export->waiting_count)
		prec_record_end(&export->out,
				prec_record_begin(&export->out, PREC_PD_RECORD_FINISHED_ROUND, 0));
	return flush(export, err);
}

int prec_export_add(struct prec_export *export, const struct prec_record *record,
		    struct prec_error *err)
{
	if (!prec_export_record(export, record))
		return prec_fail_memory(err);
	return export->out.size < ROUND_BYTES ? 0 : end_round(export, err);
}

/* Write the feature table and the features, and set their bits in *bitmap. */
static int write_features(struct prec_export *export, uint64_t *bitmap, struct prec_error *err)
{
	struct prec_buf sections[PREC_EXPORT_FEATURES] = { 0 };
	uint64_t offset = export->written;
	int result = 0;

	for (unsigned number = 0; number < PREC_EXPORT_FEATURES && result >= 0; number++) {
		sections[number].big_endian = export->out.big_endian;
		result = prec_export_feature(export, number, &sections[number], err);
		if (result > 0) {
			*bitmap |= 1ull << number;
			offset += PREC_PD_SECTION_BYTES;
		}
	}
	for (unsigned number = 0; number < PREC_EXPORT_FEATURES; number++) {
		if (!(*bitmap >> number & 1))
			continue;
		prec_buf_u64(&export->out, offset);
		prec_buf_u64(&export->out, sections[number].size);
		offset += sections[number].size;
	}
	for (unsigned number = 0; number < PREC_EXPORT_FEATURES; number++) {
		if (*bitmap >> number & 1)
			prec_buf_put(&export->out, sections[number].data, sections[number].size);
		prec_buf_free(&sections[number]);
	}
	return result < 0 ? -1 : flush(export, err);
}

static int finish_file(struct prec_export *export, struct prec_error *err)
{
	struct prec_buf *out = &export->out;
	uint64_t data_size = export->written - export->data_offset, bitmap = 0;

	if (write_features(export, &bitmap, err))
		return -1;
	prec_buf_u64(out, PREC_PD_MAGIC);
	prec_buf_u64(out, PREC_PD_FILE_HEADER_BYTES);
	prec_buf_u64(out, PREC_EXPORT_ATTR_BYTES + PREC_PD_SECTION_BYTES);
	prec_buf_u64(out, export->attrs_offset);
	prec_buf_u64(out, export->data_offset - export->attrs_offset);
	prec_buf_u64(out, export->data_offset);
	prec_buf_u64(out, data_size);
	prec_buf_zeros(out, PREC_PD_SECTION_BYTES); /* Event types. */
	prec_buf_u64(out, bitmap);
	if (lseek(export->fd, 0, SEEK_SET))
		return prec_fail_os(err, errno, "cannot go back to the start of %s", export->name);
	return flush(export, err);
}

static bool has_hits(const struct prec_definitions *defs)
{
	bool has_any = false;

	for (size_t i = 0; i < defs->fact_count; i++)
		has_any |= prec_starts_with(defs->facts[i].key, PREC_FACT_SPAN);
	for (size_t i = 0; i < defs->events.count; i++)
		has_any |= prec_event_has_hits(&defs->events.items[i]);
	return has_any;
}

int prec_export_finish(struct prec_export *export, struct prec_export_omissions *ret,
		       struct prec_error *err)
{
	if (!prec_export_last_records(export))
		return prec_fail_memory(err);
	if (end_round(export, err) || (!export->as_pipe && finish_file(export, err)))
		return -1;
	export->omitted.hits = has_hits(&export->recording->defs);
	*ret = export->omitted;
	return 0;
}

void prec_export_destroy(struct prec_export *export)
{
	if (!export)
		return;
	for (size_t i = 0; i < export->event_count; i++)
		prec_buf_free(&export->events[i].ids);
	for (size_t i = 0; i < export->waiting_count; i++)
		free(export->waiting[i].record);
	free(export->events);
	free(export->waiting);
	prec_buf_free(&export->out);
	prec_buf_free(&export->chain);
	prec_buf_free(&export->stack);
	prec_buf_free(&export->trace_index);
	free(export);
}
