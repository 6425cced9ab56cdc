/*
 * A sample's row. This runs for every sample, and allocates only for what it has not seen before.
 *
 * Finding a known stack and adding to its tally are two cache misses, which would cost more than
 * all the rest. So samples go through each step in groups, and their misses overlap.
 */
#include "converter/commit/commit.h"

#define CACHE_LINE_BYTES 64

/* Fields whose bytes stay the reader's, so that a sample with any of them cannot wait. */
#define BORROWED_FIELDS                                                                          \
	(PERF_SAMPLE_READ | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | \
	 PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_AUX)

static unsigned cpu_mode(const struct prec_record *record)
{
	return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static int find_comm(struct commit *commit, const char *comm, uint32_t *ret, struct prec_error *err)
{
	uint64_t *id = prec_map_find(&commit->comm_ids, (uintptr_t)comm);

	if (!id && !(id = prec_map_insert(&commit->comm_ids, (uintptr_t)comm)))
		return prec_fail_memory(err);
	*ret = (uint32_t)*id;
	if (!*ret && catalog_text(&commit->conversion.output->catalog, comm, ret, err))
		return -1;
	*id = *ret;
	return 0;
}

static int find_task(struct commit *commit, const struct prec_record *record,
		     struct queued_sample *queued, struct prec_error *err)
{
	const struct prec_sample *sample = &record->sample;
	struct conversion *c = &commit->conversion;
	struct task *task = commit->last_task;

	if (!task || task->tid != sample->tid || task->pid != sample->pid || task->exited) {
		bool in_user_space = cpu_mode(record) == PERF_RECORD_MISC_USER;

		task = machine_thread(&c->machine, sample->pid, sample->tid,
				      in_user_space ? record->time : 0, err);
		if (!task || machine_own_space(&c->machine, task->process, err))
			return -1;
	}
	queued->task = commit->last_task = task;
	if (task->comm)
		return find_comm(commit, task->comm, &queued->comm_id, err);
	if (!task->announced && cpu_mode(record) == PERF_RECORD_MISC_KERNEL)
		task->early_samples++;
	*(task->announced ? &c->nameless_samples : &c->unannounced_samples) += 1;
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

static int write_row(struct conversion *c, const struct queued_sample *queued,
		     const struct sample_keys *keys, struct value period, uint32_t frame_id,
		     struct prec_error *err)
{
	const struct prec_record *record = queued->request.record;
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
		.thread_id = value_id(conversion_thread_id(c, queued->task)),
		.comm_id = value_id(queued->comm_id),
		.function_id =
			value_id(frame_id ? c->output->catalog.function_of_frame[frame_id] : 0),
		.frame_id = value_id(frame_id),
		.ip = value_int_if(fields & PERF_SAMPLE_IP, (int64_t)sample->ip),
		.cpumode = value_int(cpu_mode(record)),
		.addr = value_int_if(fields & PERF_SAMPLE_ADDR, (int64_t)sample->addr),
		.hw_weight = weight_of(sample),
		.cgroup_id = value_int_if(fields & PERF_SAMPLE_CGROUP, (int64_t)sample->cgroup),
	};

	return ROW_ADD(c->output->db, &row, err);
}

static int finish(struct commit *commit, const struct queued_sample *queued, struct prec_error *err)
{
	struct conversion *c = &commit->conversion;
	const struct prec_record *record = queued->request.record;
	struct event_total *total = &c->events[record->event];
	struct value period = period_of(&record->sample, &queued->request.event->attr);
	struct tally *tally = queued->tally == NO_TALLY ? NULL : &c->tallies.items[queued->tally];

	c->time_ns = record->time;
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
		.stack_id = tally ? tally->stack_id : 0,
		.task = queued->task,
	};

	if (write_row(c, queued, &keys, period, tally ? tally->frame_id : 0, err))
		return -1;
	return details_sample(commit->details, record, &keys, err);
}

int samples_flush(struct commit *commit, struct prec_error *err)
{
	struct sample_queue *queue = &commit->queue;

	for (struct queued_sample *at = queue->items; at < queue->items + queue->count; at++) {
		if (stacks_find_tally(commit, at, err))
			return -1;
		if (at->tally != NO_TALLY) {
			const struct tally *tally = &commit->conversion.tallies.items[at->tally];

			__builtin_prefetch(&tally->samples);
			__builtin_prefetch(&tally->frame_id);
		}
	}
	for (size_t i = 0; i < queue->count; i++)
		if (finish(commit, &queue->items[i], err))
			return -1;
	for (queue->chain_words = 0; queue->count; queue->count--)
		machine_release_view(queue->items[queue->count - 1].request.view);
	return 0;
}

/* Copy the record of the sample that is being queued. NULL if it has to be finished at once. */
static const struct prec_record *keep(struct sample_queue *queue, const struct prec_record *record)
{
	struct prec_record *copy = &queue->records[queue->count];
	uint64_t *room = queue->chains + queue->chain_words;
	uint64_t fields = record->sample.fields;
	size_t words = fields & PERF_SAMPLE_CALLCHAIN ? record->sample.callchain.count : 0;

	if ((fields & BORROWED_FIELDS) || words > SAMPLE_QUEUE_CHAIN_WORDS - queue->chain_words)
		return NULL;
	memcpy(copy, record, offsetof(struct prec_record, sample.read));
	copy->bytes = (struct prec_bytes){ 0 };
	copy->sample.callchain = record->sample.callchain;
	copy->sample.callchain.data = (const uint8_t *)room;
	if (words)
		memcpy(room, record->sample.callchain.data, 8 * words);
	queue->chain_words += words;
	return copy;
}

int samples_add(struct commit *commit, const struct prec_record *record, struct prec_words deferred,
		struct prec_error *err)
{
	struct conversion *c = &commit->conversion;
	struct sample_queue *queue = &commit->queue;
	struct queued_sample *queued = &queue->items[queue->count];

	queued->task = NULL;
	queued->comm_id = 0;
	if (record->sample.fields & PERF_SAMPLE_TID && find_task(commit, record, queued, err))
		return -1;
	const struct prec_record *copy = deferred.count ? NULL : keep(queue, record);

	/* Member by member: clearing the whole of it first takes 1% of a conversion. */
	queued->request.record = record;
	queued->request.event = &c->recording->defs.events.items[record->event];
	queued->request.view =
		machine_view(&c->machine, queued->task ? queued->task->process : NULL);
	queued->request.deferred = deferred;
	queued->request.unwound = (struct unwind_result){ 0 };
	queue->count++;
	if (!copy && walker_unwind(&c->walker, &queued->request, err))
		return -1;
	queued->hash = walker_hash(&queued->request);
	if (!copy)
		return samples_flush(commit, err);
	queued->request.record = copy;
	if (commit->chains.capacity) {
		const char *home = (const char *)chain_cache_home(&commit->chains, queued->hash);

		__builtin_prefetch(home);
		__builtin_prefetch(home + CACHE_LINE_BYTES);
	}
	return queue->count < SAMPLE_QUEUE_LENGTH ? 0 : samples_flush(commit, err);
}
