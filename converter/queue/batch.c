#include "converter/queue/batch.h"

/* The fields of a sample that come after its chain in struct prec_sample. */
#define LATE_FIELDS                                                           \
	(PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | \
	 PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_AUX)

struct queued_record batch_add(struct record_batch *batch, const struct prec_record *record,
			       const struct prec_events *events, struct prec_words deferred)
{
	struct parsed_record *parsed = &batch->parsed[batch->parsed_count++];
	struct stack_request *request = &parsed->request;
	struct stack_job *job = &batch->jobs[batch->count++];
	struct queued_record item = { &parsed->origin, .job = job, .time_ns = record->time,
				      .tally = NO_TALLY };

	batch->bytes += record->bytes.size;
	*job = (struct stack_job){ .request = request,
				   .bytes = record->bytes.data,
				   .tally = NO_TALLY };
	request->record = &parsed->record;
	if (record->type != PERF_RECORD_SAMPLE) {
		parsed->record = *record;
		job->progress = WALK_TALLIED;
		return item;
	}
	if (record->sample.fields & LATE_FIELDS)
		memcpy(&parsed->record, record, offsetof(struct prec_record, sideband));
	else
		memcpy(&parsed->record, record, offsetof(struct prec_record, sample.raw));
	request->event = &events->items[record->event];
	request->view = parsed->origin.view;
	request->deferred = deferred;
	request->probed_pc = parsed->origin.probed_pc;
	samples_take_values(request->event, record, &parsed->values);
	item.values = &parsed->values;
	return item;
}

/* The room has been reserved, so the buffer does not move. */
static const uint8_t *copy_into(struct prec_buf *copy, const uint8_t *data, size_t size)
{
	prec_buf_put(copy, data, size);
	return copy->data + copy->size - size;
}

bool batch_copy_last(struct record_batch *batch)
{
	struct prec_sample *sample = &batch->parsed[batch->parsed_count - 1].record.sample;
	struct prec_buf *copy = &batch->parsed[batch->parsed_count - 1].copy;
	struct prec_words *branches = &sample->branches.entries;
	size_t chain_bytes = 8 * prec_sample_chain(sample).count;
	size_t branch_bytes = sample->fields & PERF_SAMPLE_BRANCH_STACK ? 8 * branches->count : 0;
	size_t raw_bytes = sample->fields & PERF_SAMPLE_RAW ? sample->raw.size : 0;

	if (batch->copy_count < batch->parsed_count)
		batch->copy_count = batch->parsed_count;
	copy->size = 0;
	if (!prec_buf_reserve(copy, chain_bytes + branch_bytes + raw_bytes + 1))
		return false;
	sample->callchain.data = copy_into(copy, sample->callchain.data, chain_bytes);
	branches->data = copy_into(copy, branches->data, branch_bytes);
	sample->raw.data = copy_into(copy, sample->raw.data, raw_bytes);
	batch->bytes += copy->size;
	return true;
}

void batch_empty(struct record_batch *batch)
{
	for (size_t i = 0; i < batch->parsed_count; i++)
		if (batch->parsed[i].owns_view)
			machine_release_view(batch->parsed[i].origin.view);
	batch->count = batch->parsed_count = batch->bytes = 0;
	batch->needs_walk = false;
}

void batch_free(struct record_batch *batch)
{
	batch_empty(batch);
	prec_buf_free(&batch->kept);
	for (size_t i = 0; i < batch->copy_count; i++)
		prec_buf_free(&batch->parsed[i].copy);
}
