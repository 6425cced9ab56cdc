/* A sample's row. This runs for every sample, and allocates only for what it has not seen before.
 */
#include "converter/commit/commit.h"

#include "converter/tables/packed.h"
#include "converter/tables/stored.h"

/* By then a program's start is over. */
#define TYPICAL_SAMPLE 1000

/* Set last_comm_id. */
static int find_comm(struct commit *commit, const char *comm, struct prec_error *err)
{
	if (comm == commit->last_comm)
		return 0;
	uint64_t *id = prec_map_insert(&commit->comm_ids, (uintptr_t)comm);

	if (!id)
		return prec_fail_memory(err);
	commit->last_comm = comm;
	commit->last_comm_id = (uint32_t)*id;
	if (!*id &&
	    catalog_text(&commit->conversion.output->catalog, comm, &commit->last_comm_id, err))
		return -1;
	*id = commit->last_comm_id;
	return 0;
}

void samples_take_values(const struct prec_event *event, const struct prec_record *record,
			 struct sample_values *ret)
{
	const struct prec_sample *sample = &record->sample;
	uint64_t fixed_period = event->attr.freq ? 0 : event->attr.sample_period;

	*ret = (struct sample_values){
		.time = sample->time,
		.ip = sample->ip,
		.period = sample->fields & PERF_SAMPLE_PERIOD ? sample->period : fixed_period,
		.cpu = (int32_t)sample->cpu,
		.event = (uint16_t)record->event,
		.mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK,
		.has_time = sample->fields & PERF_SAMPLE_TIME,
		.has_ip = sample->fields & PERF_SAMPLE_IP,
		.has_period = sample->fields & PERF_SAMPLE_PERIOD || fixed_period,
		.has_cpu = sample->fields & PERF_SAMPLE_CPU,
	};
}

static bool digest(const struct prec_event *event, const struct prec_record *record, void *room)
{
	struct sample_digest *ret = room;

	samples_take_values(event, record, &ret->values);
	ret->hash = walker_hash_chain(record);
	ret->pid = record->sample.pid;
	ret->tid = record->sample.tid;
	return !prec_sample_is_deferred(&record->sample);
}

struct prec_digester samples_digester(const struct commit *commit)
{
	const uint64_t plain = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
			       PERF_SAMPLE_CALLCHAIN;
	const struct prec_events *events = &commit->conversion.recording->defs.events;
	struct prec_digester digester = { .size = sizeof(struct sample_digest), .digest = digest };

	for (size_t i = 0; i < events->count && i < 64; i++) {
		const struct prec_event *event = &events->items[i];

		if ((event->attr.sample_type & ~plain) == PERF_SAMPLE_TID &&
		    !(event->flags & (PREC_EVENT_TOOL | PREC_EVENT_TRACKER)) &&
		    !prec_event_has_hits(event) && details_ignore(commit->details, i))
			digester.events |= 1ULL << i;
	}
	return digester;
}

/* All that a row needs from the ordered stage. */
struct sample_draft {
	struct sample_values values;
	int64_t id, recording_id, event_id, thread_id;
	uint32_t stack_id, comm_id, function_id, frame_id : 31, has_rest : 1;
};

/* It follows the draft of a sample that was parsed. */
struct draft_rest {
	struct value addr, hw_weight, cgroup_id, span_id;
};

static void finish_rows(struct prec_bytes drafts, struct prec_buf *rows)
{
	for (const uint8_t *at = drafts.data; at < drafts.data + drafts.size;) {
		const struct sample_draft *draft = (const void *)at;
		const struct draft_rest *rest = (const void *)(draft + 1);
		const struct sample_values *values = &draft->values;

		/* Another CPU has written them. */
		__builtin_prefetch(at + PREFETCH_BYTES);
		at += sizeof(*draft) + (draft->has_rest ? sizeof(*rest) : 0);
		if (rows->capacity - rows->size < PACKED_ROW_BYTES &&
		    !prec_buf_reserve(rows, PACKED_ROW_BYTES))
			return;
		struct db_sample_rows row = {
			.id = value_int(draft->id),
			.recording_id = value_int(draft->recording_id),
			.event_id = value_id(draft->event_id),
			.period = value_int_if(values->has_period, (int64_t)values->period),
			.stack_id = value_id(draft->stack_id),
			.time_ns = value_int_if(values->has_time, (int64_t)values->time),
			.cpu = value_int_if(values->has_cpu, values->cpu),
			.thread_id = value_id(draft->thread_id),
			.comm_id = value_id(draft->comm_id),
			.function_id = value_id(draft->function_id),
			.frame_id = value_id(draft->frame_id),
			.ip = value_int_if(values->has_ip, (int64_t)values->ip),
			.cpumode = value_int(values->mode),
		};

		if (!draft->has_rest) {
			ROW_PACK(rows, &row);
			continue;
		}
		row.addr = rest->addr;
		row.hw_weight = rest->hw_weight;
		row.cgroup_id = rest->cgroup_id;
		row.span_id = rest->span_id;
		ROW_PACK(rows, &row);
	}
}

void samples_begin(struct commit *commit)
{
	rows_come_as_drafts(commit->conversion.output->db, TABLE_sample_rows, finish_rows);
}

static struct value weight_of(const struct prec_sample *sample)
{
	if (sample->fields & PREC_SAMPLE_WEIGHT_STRUCT)
		return value_int((uint32_t)sample->weight);
	return value_int_if(sample->fields & PERF_SAMPLE_WEIGHT, (int64_t)sample->weight);
}

static struct draft_rest rest_of(const struct prec_sample *sample, int64_t span_id)
{
	return (struct draft_rest){
		.addr = value_int_if(sample->fields & PERF_SAMPLE_ADDR, (int64_t)sample->addr),
		.hw_weight = weight_of(sample),
		.cgroup_id =
			value_int_if(sample->fields & PERF_SAMPLE_CGROUP, (int64_t)sample->cgroup),
		.span_id = value_id(span_id),
	};
}

static int write_row(struct commit *commit, const struct sample_values *values,
		     const struct stack_request *request, const struct sample_keys *keys,
		     uint32_t frame_id, struct prec_error *err)
{
	struct conversion *c = &commit->conversion;

	if (rows_make_room(&commit->drafts, c->output->db, TABLE_sample_rows, err))
		return -1;
	struct prec_buf *rows = commit->drafts;
	struct sample_draft *draft = (void *)(rows->data + rows->size);

	*draft = (struct sample_draft){
		.values = *values,
		.id = keys->id,
		.thread_id = conversion_thread_id(c, keys->task),
		.recording_id = c->id,
		.event_id = keys->event_id,
		.stack_id = keys->stack_id,
		.comm_id = commit->last_comm_id,
		.function_id = frame_id ? c->output->catalog.function_of_frame[frame_id] : 0,
		.frame_id = frame_id,
		.has_rest = request != NULL,
	};
	rows->size += sizeof(*draft) + (request ? sizeof(struct draft_rest) : 0);
	if (request)
		*(struct draft_rest *)(draft + 1) =
			rest_of(&request->record->sample, details_span_id(commit->details));
	return keys->id == TYPICAL_SAMPLE ? stored_adopt_defaults(c->output->db, err) : 0;
}

int samples_add(struct commit *commit, const struct queued_record *sample, struct prec_error *err)
{
	const struct stack_request *request = sample->job ? sample->job->request : NULL;
	const struct sample_values *values = sample->values;

	if (request && prec_event_has_hits(request->event))
		return details_sample(commit->details, request->record,
				      &(struct sample_keys){ .task = sample->origin->task }, err);
	if (find_comm(commit, sample->origin->comm, err) ||
	    (sample->job && stacks_find_tally(commit, sample->job, err)))
		return -1;
	struct conversion *c = &commit->conversion;
	struct event_total *total = &c->events[values->event];
	uint32_t index = sample->job ? sample->job->tally : sample->tally;
	struct tally *tally = index == NO_TALLY ? NULL : &c->tallies.items[index];

	c->samples++;
	total->samples++;
	total->period += values->period;
	total->has_period |= values->has_period;
	if (tally) {
		tally->samples++;
		tally->period += values->period;
	}
	struct sample_keys keys = {
		.id = ++c->last_sample_id,
		.event_id = total->id,
		.stack_id = tally ? tree_id(&c->output->tree.stack_ids, tally->stack) : 0,
		.stack = tally ? tally->stack : 0,
		.task = sample->origin->task,
	};

	if (request && details_sample(commit->details, request->record, &keys, err))
		return -1;
	return write_row(commit, values, request, &keys, tally ? tally->frame_id : 0, err);
}
