#include "converter/traces/traces.h"

#include <stdlib.h>

static uint64_t place_of(int32_t cpu, int32_t tid)
{
	return cpu >= 0 ? (uint32_t)cpu : 1ull << 32 | (uint32_t)tid;
}

static struct trace_lane *lane_at(const struct traces *traces, int32_t cpu, int32_t tid)
{
	const uint64_t *number = prec_map_find(&traces->lane_by_place, place_of(cpu, tid));

	return number ? &traces->lanes[*number - 1] : NULL;
}

struct trace_lane *lanes_find(const struct traces *traces, const struct prec_record *record)
{
	const struct prec_sample *sample = &record->sample;
	const struct prec_id *id =
		prec_events_find_id(&traces->ctx.conversion->recording->defs.events,
				    sample->identifier ? sample->identifier : sample->id);
	int32_t cpu = sample->fields & PERF_SAMPLE_CPU ? (int32_t)sample->cpu : id ? id->cpu : -1;
	struct trace_lane *lane = cpu >= 0 ? lane_at(traces, cpu, -1) : NULL;

	return lane || !(sample->fields & PERF_SAMPLE_TID) ? lane
							   : lane_at(traces, -1, sample->tid);
}

static bool add_lane(struct traces *traces, const struct prec_trace_head *head)
{
	uint64_t *number = prec_map_insert(&traces->lane_by_place, place_of(head->cpu, head->tid));

	if (!number || !prec_grow(traces->lanes, traces->lane_capacity, traces->lane_count + 1))
		return false;
	traces->lanes[traces->lane_count++] = (struct trace_lane){
		.stream = { .cursor.recording = traces->ctx.conversion->recording,
			    .cpu = head->cpu < 0 ? -1 : head->cpu,
			    .pid = -1,
			    .tid = head->cpu < 0 ? head->tid : -1 },
	};
	*number = traces->lane_count;
	return true;
}

static bool add_piece(struct traces *traces, struct prec_map *by_stream, size_t index)
{
	const struct prec_trace_head *head = &traces->ctx.conversion->recording->trace[index].head;
	uint64_t *number = prec_map_insert(by_stream, head->stream);

	if (!number || (!*number && !add_lane(traces, head)))
		return false;
	if (!*number)
		*number = traces->lane_count;
	struct trace_lane *lane = &traces->lanes[*number - 1];
	struct trace_cursor *cursor = &lane->stream.cursor;

	if (!prec_grow(cursor->pieces, lane->piece_capacity, cursor->piece_count + 1))
		return false;
	cursor->pieces[cursor->piece_count++] = index;
	return true;
}

/* A ring's records are stored in its own order, so one that falls back is false. */
static int add_mark(struct trace_marks *marks, uint64_t value, struct prec_error *err)
{
	if (marks->count && value <= marks->at[marks->count - 1])
		return 0;
	if (!prec_grow(marks->at, marks->capacity, marks->count + 1))
		return prec_fail_memory(err);
	marks->at[marks->count++] = value;
	return 0;
}

static bool is_shown(const struct prec_events *events, const struct prec_record *record)
{
	if (record->type == PREC_RECORD_COUNT)
		return !(record->sideband.flags & PREC_COUNT_SAMPLED);
	return record->type == PERF_RECORD_SAMPLE &&
	       !(events->items[record->event].flags & (PREC_EVENT_TRACKER | PREC_EVENT_NOTES));
}

static int see(void *context, const struct prec_record *record, struct prec_error *err)
{
	struct traces *traces = context;
	const struct prec_sideband *body = &record->sideband;

	traces->has_more_to_show |=
		is_shown(&traces->ctx.conversion->recording->defs.events, record);
	struct trace_lane *lane =
		record->type < PREC_RECORD_USER_START ? lanes_find(traces, record) : NULL;

	if (!lane)
		return 0;
	if (record->type == PERF_RECORD_LOST && body->lost && lane->stream.cpu >= 0 &&
	    add_mark(&lane->losses, lane->skimmed_ns, err))
		return -1;
	lane->skimmed_ns = record->time;
	if (record->type == PERF_RECORD_AUX &&
	    body->flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL))
		return add_mark(&lane->stops, body->address + body->length, err);
	return 0;
}

int lanes_survey(struct traces *traces, struct prec_error *err)
{
	const struct conversion *c = traces->ctx.conversion;
	struct prec_map by_stream = { 0 };
	bool fits = true;

	for (size_t i = 0; fits && i < c->recording->trace_count; i++)
		fits = add_piece(traces, &by_stream, i);
	prec_map_free(&by_stream);
	if (!fits)
		return prec_fail_memory(err);
	if (prec_reader_skim(c->reader, see, traces, err))
		return -1;
	for (size_t i = 0; i < traces->lane_count; i++) {
		struct trace_lane *lane = &traces->lanes[i];

		lane->stream.cursor.stops = lane->stops.at;
		lane->stream.cursor.stop_count = lane->stops.count;
	}
	return 0;
}
