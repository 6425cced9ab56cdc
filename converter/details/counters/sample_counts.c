/*
 * The `sample_counts` table: counters that were read with a sample.
 *
 * A reading is a running total, and its delta is from the last reading of the same counter. An
 * inherited event has one id but a counter in each thread, which starts at 0 when the thread does.
 * One that is of a whole CPU has a single counter, whatever its attr says.
 */
#include "converter/details/counters/counters.h"

/* The key of counters that belong to no one thread. */
#define SHARED UINT64_MAX

struct owner {
	struct prec_map last; /* The last reading of each counter. */
	int32_t pid;
	bool born_in_recording;
};

struct sample_counts {
	struct prec_map owners; /* By tid, or SHARED. */
	bool began_midway;
	uint64_t unknown;
};

int64_t event_of_reading(const struct detail_context *ctx, const struct prec_record *record,
			 const struct prec_read *read, size_t index)
{
	if (read->format & PERF_FORMAT_ID) {
		const struct prec_id *id =
			prec_events_find_id(ctx->events, prec_read_value(read, index).id);

		if (id)
			return id->event;
	}
	if (record->event < 0 || !(read->format & PERF_FORMAT_GROUP))
		return record->event;
	if (read->format & PERF_FORMAT_ID)
		return -1;

	/* A group is read in the order in which it was opened. */
	uint32_t leader = ctx->events->items[record->event].leader;
	size_t event = (leader ? leader - 1 : (size_t)record->event) + index;

	return event < ctx->events->count && ctx->events->items[event].leader == leader
		       ? (int64_t)event
		       : -1;
}

static uint64_t counter_key(const struct prec_sample *sample, size_t index, size_t event)
{
	if (sample->read.format & PERF_FORMAT_ID)
		return prec_read_value(&sample->read, index).id;
	return prec_mix(prec_mix(sample->id | sample->identifier) ^ sample->cpu) ^ event;
}

static int begin(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct sample_counts *s = state;

	(void)err;
	s->began_midway = prec_definitions_fact(ctx->defs, PREC_FACT_MIDWAY) != NULL;
	return 0;
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *record,
		       const struct sample_keys *keys, struct prec_error *err)
{
	struct sample_counts *s = state;
	const struct prec_sample *sample = &record->sample;
	const struct prec_read *read = &sample->read;
	const struct prec_id *id =
		prec_events_find_id(ctx->events, sample->id | sample->identifier);
	bool is_on_one_cpu = id && id->cpu >= 0, per_task = ctx->traits[record->event].per_task;
	bool inherited =
		ctx->events->items[record->event].attr.inherit && (per_task || !is_on_one_cpu);
	/* A task's counter on one CPU is enabled, not running, while the task is elsewhere. */
	bool shows_turns = (read->format & PERF_FORMAT_TOTAL_TIME_RUNNING) && id &&
			   (id->cpu >= 0 || id->tid >= 0) && !(per_task && is_on_one_cpu);
	struct owner *owner = state_get(&s->owners, inherited ? (uint32_t)sample->tid : SHARED,
					sizeof(*owner), err);

	if (!owner)
		return -1;
	owner->pid = inherited ? sample->pid : 0;
	for (size_t i = 0; i < read->count; i++) {
		struct prec_read_value reading = prec_read_value(read, i);
		int64_t event = event_of_reading(ctx, record, read, i);
		struct value event_id = detail_event_id(ctx, event);
		size_t counters = owner->last.count;

		if (event_id.type == VALUE_NULL) {
			s->unknown++;
			continue;
		}
		uint64_t *last = prec_map_insert(&owner->last, counter_key(sample, i, event));

		if (!last)
			return prec_fail_memory(err);
		bool is_first = owner->last.count > counters;
		bool has_base = !is_first || !s->began_midway || owner->born_in_recording;
		struct db_sample_count_rows row = {
			.sample_id = value_id(keys->id),
			.event_id = event_id,
			.value = value_int(reading.value),
			.delta = value_int_if(has_base && reading.value >= *last,
					      reading.value - *last),
			.enabled_ns = value_int_if(read->format & PERF_FORMAT_TOTAL_TIME_ENABLED,
						   read->enabled),
			.running_ns = value_int_if(read->format & PERF_FORMAT_TOTAL_TIME_RUNNING,
						   read->running),
			.lost = value_int_if(read->format & PREC_FORMAT_LOST, reading.lost),
		};

		*last = reading.value;
		if (shows_turns && read->enabled > ctx->traits[event].enabled_ns) {
			ctx->traits[event].enabled_ns = read->enabled;
			ctx->traits[event].running_ns = read->running;
		}
		if (ROW_ADD(ctx->db, &row, err))
			return -1;
	}
	return 0;
}

static void forget_thread(struct sample_counts *s, int32_t tid)
{
	struct owner *owner = state_find(&s->owners, (uint32_t)tid);

	if (owner)
		prec_map_free(&owner->last);
	state_drop(&s->owners, (uint32_t)tid);
}

static int take_fork(struct sample_counts *s, const struct prec_record *record,
		     struct prec_error *err)
{
	if (record->restated) {
		s->began_midway = true;
		return 0;
	}
	/* This one describes a thread that already ran. */
	if (record->misc & PERF_RECORD_MISC_FORK_EXEC)
		return 0;
	forget_thread(s, record->sideband.tid);
	/* One that came through no ring is repeated from the previous file, which has readings. */
	if (!s->began_midway || record->ring < 0)
		return 0;
	struct owner *owner =
		state_get(&s->owners, (uint32_t)record->sideband.tid, sizeof(*owner), err);

	if (!owner)
		return -1;
	owner->born_in_recording = true;
	return 0;
}

/* The thread that calls exec is the last of its process, and takes over the first one's id. */
static int take_exec(struct sample_counts *s, int32_t pid, struct prec_error *err)
{
	const struct prec_map_slot *slot;

	if (pid <= 0 || state_find(&s->owners, (uint32_t)pid))
		return 0;
	for (size_t position = 0; (slot = prec_map_next(&s->owners, &position));) {
		struct owner survivor = *(struct owner *)prec_map_pointer(&slot->value);

		if (survivor.pid != pid)
			continue;
		uint64_t tid = slot->key;
		struct owner *heir = state_get(&s->owners, (uint32_t)pid, sizeof(*heir), err);

		if (!heir)
			return -1;
		*heir = survivor;
		state_drop(&s->owners, tid);
		break;
	}
	return 0;
}

static int take_record(void *state, struct detail_context *ctx, const struct prec_record *record,
		       struct prec_error *err)
{
	struct sample_counts *s = state;

	(void)ctx;
	if (record->type == PERF_RECORD_FORK)
		return take_fork(s, record, err);
	if (record->type == PERF_RECORD_EXIT)
		forget_thread(s, record->sideband.tid);
	else if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
		return take_exec(s, record->sideband.pid, err);
	return 0;
}

static int end(void *state, struct detail_context *ctx, struct prec_error *err)
{
	const struct sample_counts *s = state;

	return DETAIL_PROBLEM(ctx, err, PROBLEM_NOTE, unknown_counter, "sample_counts", s->unknown,
			      "%llu readings are of counters that the recording does not define",
			      (unsigned long long)s->unknown);
}

static void deinit(void *state)
{
	struct sample_counts *s = state;
	struct owner *owner;

	for (size_t position = 0; (owner = state_next(&s->owners, &position));)
		prec_map_free(&owner->last);
	states_free(&s->owners);
}

const struct detail_handler sample_counts_handler = {
	.state_size = sizeof(struct sample_counts),
	.begin = begin,
	.fields = PERF_SAMPLE_READ,
	.sample = take_sample,
	.types = { PERF_RECORD_FORK, PERF_RECORD_EXIT, PERF_RECORD_COMM },
	.record = take_record,
	.end = end,
	.deinit = deinit,
};
