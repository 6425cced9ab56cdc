#include "tools/recfile/tally.h"

#include <stdlib.h>

static void count_type(struct recording_tally *tally, const struct prec_record *record)
{
	size_t i = 0;

	while (i < tally->type_count && tally->types[i].type != record->type)
		i++;
	if (i == TALLY_MAX_TYPES)
		return;
	tally->type_count += i == tally->type_count;
	tally->types[i].type = record->type;
	tally->types[i].count++;
	tally->types[i].bytes += record->bytes.size;
}

bool tally_note_build_id(struct recording_tally *tally, const char *path, struct prec_bytes id)
{
	struct prec_buf key = { 0 };

	if (!id.size)
		return true;
	prec_buf_string(&key, path);
	prec_buf_put(&key, id.data, id.size);
	bool done = !key.failed && prec_intern_add(&tally->build_ids, key.data, key.size) >= 0;

	prec_buf_free(&key);
	return done;
}

static bool add(struct recording_tally *tally, const struct prec_events *events,
		const struct prec_record *record)
{
	const struct prec_sideband *body = &record->sideband;

	tally->records++;
	count_type(tally, record);
	if (!tally->first_time)
		tally->first_time = record->time;
	tally->last_time = record->time;
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		tally->samples++;
		tally->events[record->event].samples++;
		break;
	case PREC_RECORD_COUNT:
		tally->events[record->event].counts++;
		tally->events[record->event].counted += body->value;
		break;
	case PERF_RECORD_LOST:
		tally->lost_records += body->lost;
		break;
	case PERF_RECORD_LOST_SAMPLES:
		tally->lost_samples[prec_lost_samples(events, record)] += body->lost;
		break;
	case PERF_RECORD_THROTTLE:
		tally->throttles++;
		break;
	case PERF_RECORD_MMAP2:
		return tally_note_build_id(tally, body->name, body->build_id);
	default:
		break;
	}
	return true;
}

int tally_recording(struct prec_reader *reader, struct recording_tally *ret, struct prec_error *err)
{
	const struct prec_events *events = &prec_reader_recording(reader)->defs.events;
	const struct prec_record *record;
	int more;

	*ret = (struct recording_tally){ .events =
						 calloc(events->count + 1, sizeof(*ret->events)) };
	if (!ret->events)
		return prec_fail_memory(err);
	for (size_t i = 0; i < events->id_count; i++) {
		if (events->ids[i].event < events->count)
			ret->events[events->ids[i].event].ids++;
	}
	while ((more = prec_reader_next(reader, &record, err)) > 0) {
		if (!add(ret, events, record))
			return prec_fail_memory(err);
		progress_update(prec_reader_progress(reader));
	}
	if (ret->lost_samples[PREC_LOST_AT_EXIT] > ret->lost_records)
		ret->lost_records = ret->lost_samples[PREC_LOST_AT_EXIT];
	return more;
}

void tally_free(struct recording_tally *tally)
{
	free(tally->events);
	prec_intern_free(&tally->build_ids);
}
