#include "converter/queue/queue.h"

enum {
	/* The records of a batch; only full stack copies come near it. */
	BATCH_BYTES = 256 << 10,
	/* The chunks that the reader keeps for the queue's sake alone. */
	MAX_HELD_BYTES = 32 << 20,
};

void queue_begin(struct record_queue *queue, struct commit *commit, unsigned jobs)
{
	struct conversion *c = &commit->conversion;

	queue->commit = commit;
	queue->intake.conversion = c;
	probed_begin(&queue->intake.probed, &c->recording->defs);
	/* A chain is hashed in less time than it takes to reach another CPU. */
	if (prec_events_have_field(&c->recording->defs.events, PERF_SAMPLE_STACK_USER))
		queue->max_lead = QUEUE_BATCHES - 1;
	workers_begin(&queue->workers, c, jobs - 1);
}

static struct record_batch *batch_at(struct record_queue *queue, uint64_t number)
{
	return &queue->batches[number % (queue->max_lead + 1)];
}

static struct prec_reader *reader_of(const struct record_queue *queue)
{
	return queue->commit->conversion.reader;
}

static void empty(struct record_queue *queue, struct record_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		if (batch->items[i].owns_view)
			machine_release_view(batch->items[i].origin.view);
		if (batch->chunks[i])
			prec_reader_release(reader_of(queue), batch->chunks[i]);
	}
	batch->count = batch->bytes = 0;
	batch->has_view = false;
}

static int commit_oldest(struct record_queue *queue, struct prec_error *err)
{
	struct record_batch *batch = batch_at(queue, queue->committed);

	workers_await(&queue->workers, batch);
	if (commit_records(queue->commit, batch->items, batch->count, err))
		return -1;
	empty(queue, batch);
	queue->committed++;
	/* It grows slowly, since at first the workers find no module open. */
	queue->lead += queue->lead < queue->max_lead;
	return 0;
}

static int close_batch(struct record_queue *queue, size_t lead, struct prec_error *err)
{
	struct record_batch *batch = batch_at(queue, queue->closed);

	if (batch->count) {
		workers_offer(&queue->workers, batch);
		queue->closed++;
	}
	while (queue->closed - queue->committed > lead ||
	       (queue->closed > queue->committed &&
		prec_reader_held_bytes(reader_of(queue)) > MAX_HELD_BYTES))
		if (commit_oldest(queue, err))
			return -1;
	return 0;
}

int queue_flush(struct record_queue *queue, struct prec_error *err)
{
	return close_batch(queue, 0, err);
}

/* Neighbours share a reference: counting writes to a cache line that the workers read. */
static void hold_view(struct record_queue *queue, struct record_batch *batch,
		      struct queued_record *item)
{
	const struct machine *machine = &queue->commit->conversion.machine;
	const struct process *process = item->origin.task ? item->origin.task->process : NULL;

	if (!batch->has_view || batch->view.user != (process ? process->space : NULL) ||
	    batch->view.kernel != machine->kernel) {
		batch->view = machine_view(machine, process);
		batch->has_view = item->owns_view = true;
	}
	item->origin.view = batch->view;
}

static int add(struct record_queue *queue, const struct prec_record *record,
	       struct prec_words deferred, bool is_readers, struct prec_error *err)
{
	struct record_batch *batch = batch_at(queue, queue->closed);
	struct queued_record *item = &batch->items[batch->count];

	if (intake_record(&queue->intake, record, &item->origin, err))
		return -1;
	item->owns_view = false;
	if (record->type == PERF_RECORD_SAMPLE)
		hold_view(queue, batch, item);
	batch->chunks[batch->count] = is_readers ? prec_reader_hold(reader_of(queue)) : NULL;
	batch_add(batch, record, &queue->commit->conversion.recording->defs.events, deferred);
	return 0;
}

static int close_if_full(struct record_queue *queue, struct prec_error *err)
{
	const struct record_batch *batch = batch_at(queue, queue->closed);

	if (batch->count < BATCH_RECORDS && batch->bytes < BATCH_BYTES &&
	    prec_reader_held_bytes(reader_of(queue)) <= MAX_HELD_BYTES)
		return 0;
	return close_batch(queue, queue->lead, err);
}

int queue_add(struct record_queue *queue, const struct prec_record *record, struct prec_error *err)
{
	return add(queue, record, (struct prec_words){ 0 }, true, err) ? -1
								       : close_if_full(queue, err);
}

int queue_add_decoded(void *context, const struct prec_record *record, struct prec_error *err)
{
	struct record_queue *queue = context;

	if (add(queue, record, (struct prec_words){ 0 }, false, err))
		return -1;
	return batch_copy_last(batch_at(queue, queue->closed)) ? close_if_full(queue, err)
							       : prec_fail_memory(err);
}

int queue_add_now(struct record_queue *queue, const struct prec_record *record,
		  struct prec_words deferred, struct prec_error *err)
{
	return add(queue, record, deferred, false, err) ? -1 : queue_flush(queue, err);
}

void queue_free(struct record_queue *queue)
{
	workers_end(&queue->workers);
	probed_free(&queue->intake.probed);
	for (size_t i = 0; i <= queue->max_lead; i++) {
		empty(queue, &queue->batches[i]);
		batch_free(&queue->batches[i]);
	}
}
