#include "converter/queue/queue.h"

#include "libformat/cli/message.h"

enum {
	/* The records of a batch; only full stack copies come near it. */
	BATCH_BYTES = 256 << 10,
	/* The chunks that the reader keeps for the queue's sake alone, in each round. */
	MAX_HELD_BYTES = 8 << 20,
	DIGESTS_AT_ONCE = 256,
	/* The cache misses of so many samples overlap. */
	DIGESTS_AHEAD = 24,
	/* So many show which files a short recording needs most. */
	EARLY_SAMPLES = 300,
};

static struct prec_reader *reader_of(const struct record_queue *queue)
{
	return queue->commit->conversion.reader;
}

void queue_begin(struct record_queue *queue, struct commit *commit, unsigned jobs)
{
	queue->commit = commit;
	queue->intake.conversion = &commit->conversion;
	queue->epoch = 1;
	probed_begin(&queue->intake.probed, &commit->conversion.recording->defs);
	queue->filling = queue->rounds;
	workers_begin(&queue->workers, &commit->conversion, jobs - 1);
	prec_reader_hold(reader_of(queue));
}

void queue_want_digests(struct record_queue *queue)
{
	if (!queue->intake.probed.arch)
		queue->commit->conversion.recording->digester = samples_digester(queue->commit);
}

static struct record_batch *open_batch(const struct record_queue *queue)
{
	return &queue->filling->batches[queue->filling->closed];
}

static void close_batch(struct record_queue *queue)
{
	struct record_batch *batch = open_batch(queue);
	struct round *round = &queue->filling->round;

	for (size_t i = 0; i < batch->count; i++)
		round->jobs[round->job_count++] = &batch->jobs[i];
	queue->filling->closed++;
	if (batch->needs_walk)
		workers_offer(&queue->workers, batch);
}

/* Close the round that is being filled, and commit the one before it. */
static int next_round(struct record_queue *queue, struct prec_error *err)
{
	struct queued_round *older = &queue->rounds[queue->filling == queue->rounds];

	if (queue->filling->closed < ROUND_BATCHES && open_batch(queue)->count)
		close_batch(queue);
	for (size_t i = 0; i < older->closed; i++)
		workers_await(&queue->workers, &older->batches[i]);
	if (commit_round(queue->commit, &older->round, err))
		return -1;
	while (older->closed)
		batch_empty(&older->batches[--older->closed]);
	older->round.count = older->round.job_count = 0;
	queue->filling = older;
	queue->last_view = NULL;
	queue->epoch++;
	prec_reader_release(reader_of(queue));
	progress_update(prec_reader_progress(reader_of(queue)));
	return 0;
}

int queue_flush(struct record_queue *queue, struct prec_error *err)
{
	return next_round(queue, err) ? -1 : next_round(queue, err);
}

static inline int close_if_full(struct record_queue *queue, struct prec_error *err)
{
	const struct record_batch *batch = open_batch(queue);

	if (batch->count == BATCH_JOBS || batch->bytes >= BATCH_BYTES)
		close_batch(queue);
	if (queue->filling->closed < ROUND_BATCHES && queue->filling->round.count < ROUND_RECORDS)
		return 0;
	return next_round(queue, err);
}

/* Neighbours share a reference: counting writes to a cache line that the workers read. */
static void hold_view(struct record_queue *queue, struct parsed_record *parsed)
{
	const struct machine *machine = &queue->commit->conversion.machine;
	const struct process *process = parsed->origin.task ? parsed->origin.task->process : NULL;
	const struct address_view *last = queue->last_view;

	parsed->owns_view = !last || last->user != (process ? process->space : NULL) ||
			    last->kernel != machine->kernel;
	parsed->origin.view = parsed->owns_view ? machine_view(machine, process) : *last;
	queue->last_view = &parsed->origin.view;
}

/* Reading the files of a short recording takes longer than all the rest, so they start together. */
static int expect_modules(const struct record_origin *origin, const struct prec_sample *sample,
			  struct prec_error *err)
{
	struct prec_words chain = prec_sample_chain(sample);
	const uint64_t ends[] = { sample->ip, chain.count ? prec_word(chain, chain.count - 1) : 0 };

	for (size_t i = 0; i < PREC_COUNT_OF(ends); i++) {
		const struct mapping *mapping = space_find_code(origin->view.user, NULL, ends[i]);

		if (mapping && mapping->executable &&
		    sym_module_expect(mapping->binding.module, ends[i] == sample->ip, err))
			return -1;
	}
	return 0;
}

static struct known_thread *known_thread(struct record_queue *queue, int32_t tid)
{
	return &queue->threads[(uint32_t)tid % KNOWN_THREADS];
}

static int add(struct record_queue *queue, const struct prec_record *record,
	       struct prec_words deferred, struct prec_error *err)
{
	const struct conversion *c = &queue->commit->conversion;
	struct record_batch *batch = open_batch(queue);
	struct parsed_record *parsed = &batch->parsed[batch->parsed_count];
	const struct record_origin *origin = &parsed->origin;
	size_t thread_count = c->machine.thread_count;

	if (intake_record(&queue->intake, record, &parsed->origin, err))
		return -1;
	parsed->owns_view = false;
	if (record->type == PERF_RECORD_SAMPLE)
		hold_view(queue, parsed);
	struct round *round = &queue->filling->round;
	struct stack_job *job = &batch->jobs[batch->count];

	round->records[round->count++] =
		batch_add(batch, record, &c->recording->defs.events, deferred);
	if (record->type == PERF_RECORD_SAMPLE && stacks_recall(queue->commit, job, err))
		return -1;
	batch->needs_walk |= job->progress != WALK_TALLIED;
	if (record->type == PERF_RECORD_SAMPLE && queue->parsed_samples++ < EARLY_SAMPLES &&
	    expect_modules(origin, &record->sample, err))
		return -1;
	queue->epoch += record->type != PERF_RECORD_SAMPLE || origin->thread_count != thread_count;
	if (c->recording->digester.events && record->type == PERF_RECORD_SAMPLE &&
	    intake_is_settled(origin))
		*known_thread(queue, record->sample.tid) =
			(struct known_thread){ queue->epoch, record->sample.pid, record->sample.tid,
					       origin, walker_hash_view(origin->view) };
	return 0;
}

int queue_add(struct record_queue *queue, const struct prec_record *record, struct prec_error *err)
{
	if (add(queue, record, (struct prec_words){ 0 }, err))
		return -1;
	return prec_reader_held_bytes(reader_of(queue)) > MAX_HELD_BYTES
		       ? next_round(queue, err)
		       : close_if_full(queue, err);
}

/* No detail takes it, so it can do without its ring and its damage. */
static int add_parsed(struct record_queue *queue, const struct prec_brief *sample,
		      struct prec_error *err)
{
	struct prec_record record = { .time = sample->time };

	if (prec_record_parse(&queue->commit->conversion.recording->defs.events, sample->bytes,
			      &record) != PREC_PARSED)
		return 0;
	return queue_add(queue, &record, err);
}

static int add_digested(struct record_queue *queue, const struct prec_brief *sample,
			struct prec_error *err)
{
	const struct sample_digest *digest = sample->digest;
	const struct known_thread *thread = known_thread(queue, digest->tid);

	if (thread->epoch != queue->epoch || thread->tid != digest->tid ||
	    thread->pid != digest->pid)
		return add_parsed(queue, sample, err);
	struct chain_hash hash = chain_hash_join(digest->hash, thread->view_hash);
	const uint32_t *tally = chain_cache_find(&queue->commit->chains, hash);
	struct record_batch *batch = open_batch(queue);
	struct stack_job *job = tally ? NULL : &batch->jobs[batch->count++];
	struct round *round = &queue->filling->round;

	batch->needs_walk |= !tally;
	round->records[round->count++] =
		(struct queued_record){ thread->origin, &digest->values, job, sample->time,
					tally ? *tally : NO_TALLY };
	if (job)
		*job = (struct stack_job){ .bytes = sample->bytes,
					   .view = &thread->origin->view,
					   .time_ns = sample->time,
					   .ip = digest->values.ip,
					   .hash = hash,
					   .event = digest->values.event,
					   .progress = WALK_HASHED };
	return close_if_full(queue, err);
}

__attribute__((always_inline)) static inline void prefetch_chain(struct record_queue *queue,
								 const struct sample_digest *digest)
{
	chain_cache_prefetch(
		&queue->commit->chains,
		chain_hash_join(digest->hash, known_thread(queue, digest->tid)->view_hash));
}

int queue_add_digested(struct record_queue *queue, struct prec_error *err)
{
	struct prec_brief samples[DIGESTS_AT_ONCE];

	for (size_t count;
	     (count = prec_reader_next_briefs(reader_of(queue), samples, DIGESTS_AT_ONCE));) {
		for (size_t i = 0; i < count + DIGESTS_AHEAD; i++) {
			if (i < count)
				prefetch_chain(queue, samples[i].digest);
			if (i >= DIGESTS_AHEAD &&
			    add_digested(queue, &samples[i - DIGESTS_AHEAD], err))
				return -1;
		}
	}
	return 0;
}

int queue_add_decoded(void *context, const struct prec_record *record, struct prec_error *err)
{
	struct record_queue *queue = context;

	if (add(queue, record, (struct prec_words){ 0 }, err))
		return -1;
	return batch_copy_last(open_batch(queue)) ? close_if_full(queue, err)
						  : prec_fail_memory(err);
}

int queue_add_now(struct record_queue *queue, const struct prec_record *record,
		  struct prec_words deferred, struct prec_error *err)
{
	return add(queue, record, deferred, err) ? -1 : queue_flush(queue, err);
}

void queue_free(struct record_queue *queue)
{
	workers_end(&queue->workers);
	probed_free(&queue->intake.probed);
	for (size_t i = 0; i < ROUND_BATCHES; i++) {
		batch_free(&queue->rounds[0].batches[i]);
		batch_free(&queue->rounds[1].batches[i]);
	}
}
