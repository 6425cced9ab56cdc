/*
 * A sample's row. This runs for every sample, and allocates only for what it has not seen before.
 *
 * Finding a known stack and adding to its tally are two cache misses, which would cost more than
 * all the rest. So samples go through each step in groups, and their misses overlap.
 */
#include "converter/details/details.h"
#include "converter/pipeline.h"

/* Fields whose bytes stay the reader's, so that a sample with any of them cannot wait. */
#define BORROWED_FIELDS                                                                          \
	(PERF_SAMPLE_READ | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | \
	 PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_AUX)

static unsigned cpu_mode(const struct prec_record *record)
{
	return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

/* Leave the sample's thread in c->last_thread; NULL if it does not say. */
static int find_thread(struct conversion *c, const struct prec_record *record,
		       struct prec_error *err)
{
	const struct prec_sample *sample = &record->sample;
	struct thread *thread = c->last_thread;

	if (!(sample->fields & PERF_SAMPLE_TID)) {
		c->last_thread = NULL;
		return 0;
	}
	if (!thread || thread->task.tid != sample->tid || thread->task.pid != sample->pid ||
	    thread->task.exited) {
		bool in_user_space = cpu_mode(record) == PERF_RECORD_MISC_USER;

		thread = machine_thread(&c->machine, sample->pid, sample->tid,
					in_user_space ? record->time : 0, err);
		if (!thread || machine_own_space(&c->machine, thread->process, err))
			return -1;
		c->last_thread = thread;
	}
	if (!thread->announced && !thread->task.comm && cpu_mode(record) == PERF_RECORD_MISC_KERNEL)
		thread->early_samples++;
	if (!thread->task.comm)
		*(thread->announced ? &c->gap_samples : &c->unannounced_samples) += 1;
	else if (!thread->comm_id)
		return catalog_text(&c->pipeline->catalog, thread->task.comm, &thread->comm_id,
				    err);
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
	const struct prec_record *record = queued->input.record;
	const struct prec_sample *sample = &record->sample;
	const struct thread *thread = queued->thread;
	uint64_t fields = sample->fields;
	struct db_sample_rows row = {
		.id = value_int(keys->id),
		.recording_id = value_int(c->id),
		.event_id = value_id(keys->event_id),
		.period = period,
		.stack_id = value_id(keys->stack_id),
		.time_ns = value_int_if(fields & PERF_SAMPLE_TIME, (int64_t)sample->time),
		.cpu = value_int_if(fields & PERF_SAMPLE_CPU, (int32_t)sample->cpu),
		.thread_id = value_id(thread ? thread->task.id : 0),
		.comm_id = value_id(thread ? thread->comm_id : 0),
		.function_id =
			value_id(frame_id ? c->pipeline->catalog.function_of_frame[frame_id] : 0),
		.frame_id = value_id(frame_id),
		.ip = value_int_if(fields & PERF_SAMPLE_IP, (int64_t)sample->ip),
		.cpumode = value_int(cpu_mode(record)),
		.addr = value_int_if(fields & PERF_SAMPLE_ADDR, (int64_t)sample->addr),
		.hw_weight = weight_of(sample),
		.cgroup_id = value_int_if(fields & PERF_SAMPLE_CGROUP, (int64_t)sample->cgroup),
	};

	return ROW_ADD(c->pipeline->db, &row, err);
}

static int finish(struct conversion *c, const struct queued_sample *queued, struct prec_error *err)
{
	const struct prec_record *record = queued->input.record;
	struct event_total *total = &c->events[record->event];
	struct value period = period_of(&record->sample, &queued->input.event->attr);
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
		.task = queued->thread ? &queued->thread->task : NULL,
	};

	if (write_row(c, queued, &keys, period, tally ? tally->frame_id : 0, err))
		return -1;
	return details_sample(c->details, record, &keys, err);
}

int samples_flush(struct conversion *c, struct prec_error *err)
{
	struct queued_sample *items = c->queue.items;
	size_t count = c->queue.count;

	c->queue.count = c->queue.chain_words = 0;
	for (size_t i = 0; i < count; i++) {
		if (chains_find(&c->chains, &items[i].input, &items[i].tally, err))
			return -1;
		if (items[i].tally != NO_TALLY) {
			const struct tally *tally = &c->tallies.items[items[i].tally];

			__builtin_prefetch(&tally->samples);
			__builtin_prefetch(&tally->frame_id);
		}
	}
	for (size_t i = 0; i < count; i++)
		if (finish(c, &items[i], err))
			return -1;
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

int samples_add(struct conversion *c, const struct prec_record *record, struct prec_words deferred,
		struct prec_error *err)
{
	struct sample_queue *queue = &c->queue;
	struct queued_sample *queued = &queue->items[queue->count];

	if (find_thread(c, record, err))
		return -1;
	const struct prec_record *copy = deferred.count ? NULL : keep(queue, record);

	queued->thread = c->last_thread;
	queued->input = (struct chain_input){
		.record = record,
		.event = &c->recording->defs.events.items[record->event],
		.process = queued->thread ? queued->thread->process : NULL,
		.deferred = deferred,
	};
	queue->count++;
	if (!copy)
		return samples_flush(c, err);
	chains_expect(&c->chains, &queued->input);
	queued->input.record = copy;
	return queue->count < SAMPLE_QUEUE_LENGTH ? 0 : samples_flush(c, err);
}
