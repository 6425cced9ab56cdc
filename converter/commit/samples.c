/* A sample's row. This runs for every sample, and allocates only for what it has not seen before.
 */
#include "converter/commit/commit.h"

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

static struct value period_of(const struct prec_sample *sample, const struct prec_attr *attr)
{
	if (sample->fields & PERF_SAMPLE_PERIOD)
		return value_int((int64_t)sample->period);
	return !attr->freq && attr->sample_period ? value_int((int64_t)attr->sample_period)
						  : value_null();
}

static struct value weight_of(const struct prec_sample *sample)
{
	if (sample->fields & PREC_SAMPLE_WEIGHT_STRUCT)
		return value_int((uint32_t)sample->weight);
	return value_int_if(sample->fields & PERF_SAMPLE_WEIGHT, (int64_t)sample->weight);
}

static int write_row(struct commit *commit, const struct prec_record *record,
		     const struct sample_keys *keys, struct value period, uint32_t frame_id,
		     struct prec_error *err)
{
	struct conversion *c = &commit->conversion;
	const struct prec_sample *sample = &record->sample;
	uint64_t fields = sample->fields;
	struct db_sample_rows row = {
		.id = value_int(keys->id),
		.recording_id = value_int(c->id),
		.event_id = value_id(keys->event_id),
		.period = period,
		.stack_id = value_id(keys->stack_id),
		.time_ns = value_int_if(fields & PERF_SAMPLE_TIME, (int64_t)sample->time),
		.cpu = value_int_if(fields & PERF_SAMPLE_CPU, (int32_t)sample->cpu),
		.thread_id = value_id(conversion_thread_id(c, keys->task)),
		.comm_id = value_id(commit->last_comm_id),
		.function_id =
			value_id(frame_id ? c->output->catalog.function_of_frame[frame_id] : 0),
		.frame_id = value_id(frame_id),
		.ip = value_int_if(fields & PERF_SAMPLE_IP, (int64_t)sample->ip),
		.cpumode = value_int(record->misc & PERF_RECORD_MISC_CPUMODE_MASK),
		.addr = value_int_if(fields & PERF_SAMPLE_ADDR, (int64_t)sample->addr),
		.hw_weight = weight_of(sample),
		.cgroup_id = value_int_if(fields & PERF_SAMPLE_CGROUP, (int64_t)sample->cgroup),
		.span_id = value_id(details_span_id(commit->details)),
	};

	return ROW_ADD(c->output->db, &row, err);
}

int samples_add(struct commit *commit, struct queued_record *sample, struct prec_error *err)
{
	if (prec_event_has_hits(sample->request.event))
		return details_sample(commit->details, sample->request.record,
				      &(struct sample_keys){ .task = sample->origin.task }, err);
	if (find_comm(commit, sample->origin.comm, err) ||
	    (!sample->has_tally && stacks_find_tally(commit, sample, err)))
		return -1;
	struct conversion *c = &commit->conversion;
	const struct prec_record *record = sample->request.record;
	struct event_total *total = &c->events[record->event];
	struct value period = period_of(&record->sample, &sample->request.event->attr);
	struct tally *tally = sample->tally == NO_TALLY ? NULL : &c->tallies.items[sample->tally];

	c->samples++;
	total->samples++;
	total->period += (uint64_t)period.integer;
	total->has_period |= period.type != VALUE_NULL;
	if (tally) {
		tally->samples++;
		tally->period += (uint64_t)period.integer;
	}
	struct sample_keys keys = {
		.id = ++c->last_sample_id,
		.event_id = total->id,
		.stack_id = tally ? tree_id(&c->output->tree.stack_ids, tally->stack) : 0,
		.stack = tally ? tally->stack : 0,
		.task = sample->origin.task,
	};

	if (details_sample(commit->details, record, &keys, err))
		return -1;
	return write_row(commit, record, &keys, period, tally ? tally->frame_id : 0, err);
}
