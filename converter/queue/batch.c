#include "converter/queue/batch.h"

enum {
	/* Stacks of a thousand frames come to this. Those beyond it wait for the commit. */
	MAX_FRAME_BYTES = 1 << 20
};

/* The fields of a sample that come after its chain in struct prec_sample. */
#define LATE_FIELDS                                                           \
	(PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | \
	 PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_AUX)

void batch_add(struct record_batch *batch, const struct prec_record *record,
	       const struct prec_events *events, struct prec_words deferred)
{
	struct prec_record *copy = &batch->records[batch->count];
	struct queued_record *item = &batch->items[batch->count++];

	batch->bytes += record->bytes.size;
	item->request.record = copy;
	item->is_hashed = false;
	if (record->type != PERF_RECORD_SAMPLE) {
		*copy = *record;
		return;
	}
	if (record->sample.fields & LATE_FIELDS)
		memcpy(copy, record, offsetof(struct prec_record, sideband));
	else
		memcpy(copy, record, offsetof(struct prec_record, sample.raw));
	item->request.event = &events->items[record->event];
	item->request.view = item->origin.view;
	item->request.deferred = deferred;
	item->request.probed_pc = item->origin.probed_pc;
}

/* The room has been reserved, so the buffer does not move. */
static const uint8_t *copy_into(struct prec_buf *copy, const uint8_t *data, size_t size)
{
	prec_buf_put(copy, data, size);
	return copy->data + copy->size - size;
}

bool batch_copy_last(struct record_batch *batch)
{
	struct prec_sample *sample = &batch->records[batch->count - 1].sample;
	struct prec_buf *copy = &batch->copies[batch->count - 1];
	struct prec_words *branches = &sample->branches.entries;
	size_t chain_bytes = 8 * prec_sample_chain(sample).count;
	size_t branch_bytes = sample->fields & PERF_SAMPLE_BRANCH_STACK ? 8 * branches->count : 0;
	size_t raw_bytes = sample->fields & PERF_SAMPLE_RAW ? sample->raw.size : 0;

	copy->size = 0;
	if (!prec_buf_reserve(copy, chain_bytes + branch_bytes + raw_bytes + 1))
		return false;
	sample->callchain.data = copy_into(copy, sample->callchain.data, chain_bytes);
	branches->data = copy_into(copy, branches->data, branch_bytes);
	sample->raw.data = copy_into(copy, sample->raw.data, raw_bytes);
	batch->bytes += copy->size;
	return true;
}

void batch_free(struct record_batch *batch)
{
	prec_buf_free(&batch->frames);
	for (size_t i = 0; i < BATCH_RECORDS; i++)
		prec_buf_free(&batch->copies[i]);
}

/* They are moved out of the walker, and the buffer may move until the last has been added. */
static bool keep_frames(struct record_batch *batch, const struct unwind_result *unwound)
{
	if (unwound->frame_count)
		prec_buf_put(&batch->frames, unwound->frames,
			     unwound->frame_count * sizeof(*unwound->frames));
	return !batch->frames.failed;
}

static void point_to_frames(struct record_batch *batch)
{
	const struct site *next = (const void *)batch->frames.data;

	for (size_t i = 0; i < batch->count; i++) {
		struct unwind_result *unwound = &batch->items[i].request.unwound;

		if (batch->items[i].is_hashed && unwound->frame_count) {
			unwound->frames = next;
			next += unwound->frame_count;
		}
	}
}

void batch_walk(struct record_batch *batch, struct stack_walker *walker)
{
	struct prec_error ignored;

	batch->frames.size = 0;
	sym_look_ahead(true);
	for (size_t i = 0; i < batch->count && batch->frames.size < MAX_FRAME_BYTES; i++) {
		struct queued_record *item = &batch->items[i];

		if (item->request.record->type == PERF_RECORD_SAMPLE)
			item->is_hashed = !stacks_hash(walker, item, &ignored) &&
					  keep_frames(batch, &item->request.unwound);
	}
	sym_look_ahead(false);
	if (batch->frames.size)
		point_to_frames(batch);
}
