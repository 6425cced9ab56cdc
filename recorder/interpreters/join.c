/* Puts the entries of a walk in front of its sample's chain. */
#include <stdlib.h>
#include <sys/param.h>

#include "libformat/record/interpreted.h"
#include "libformat/record/record.h"
#include "recorder/interpreters/blocked.h"
#include "recorder/interpreters/interpreters.h"

/* A whole stack copy can fill a record, and then gives way. */
static void put_joined(struct interpreters *all, struct prec_record *record,
		       struct prec_bytes entries)
{
	struct prec_sample *sample = &record->sample;
	struct prec_user_stack *stack = &sample->stack;

	all->chain.size = 0;
	prec_buf_u64(&all->chain, PREC_CONTEXT_INTERPRETED);
	prec_buf_put(&all->chain, entries.data, entries.size);
	prec_buf_words(&all->chain, sample->callchain);
	sample->callchain =
		(struct prec_words){ all->chain.data, all->chain.size / 8, PREC_HOST_BIG_ENDIAN };
	size_t excess = MAX(prec_sample_size(sample), PREC_MAX_RECORD_BYTES / 8 * 8) -
			PREC_MAX_RECORD_BYTES / 8 * 8;

	if (sample->fields & PERF_SAMPLE_STACK_USER && !stack->pruned.word_size &&
	    excess < stack->size) {
		stack->size -= excess;
		stack->used.size = MIN(stack->used.size, stack->size);
	}
	if (!all->chain.failed && prec_sample_write(sample, record->misc, &all->joined))
		return;
	prec_buf_put(&all->joined, record->bytes.data, record->bytes.size);
	all->lost++;
}

static struct prec_bytes entries_of(struct interpreters *all, const struct prec_record *record)
{
	if (record->type != PERF_RECORD_SAMPLE || record->sample.cpu >= all->cpu_count ||
	    interpreters_trigger(&all->counters->plan->events.items[record->event]) ==
		    TRIGGER_COUNT)
		return (struct prec_bytes){ 0 };
	all->lost += record->sample.time <= all->cpus[record->sample.cpu].dropped_until;
	return walks_find(&all->cpus[record->sample.cpu], &record->sample);
}

static int hand_over(struct interpreters *all, struct prec_bytes *records, struct prec_error *err)
{
	*records = prec_buf_bytes(&all->joined);
	all->joined.size = 0;
	return all->joined.failed ? prec_fail_memory(err) : 0;
}

int interpreters_join(struct interpreters *all, const struct prec_events *events,
		      struct prec_bytes *records, struct prec_error *err)
{
	struct prec_record record;

	if (!all->numbers.rows.count)
		return 0;
	for (size_t at = 0; at < records->size; at += record.bytes.size) {
		struct prec_bytes entries = { 0 };

		if (prec_record_parse(events, records->data + at, &record) == PREC_PARSED)
			entries = entries_of(all, &record);
		if (entries.size)
			put_joined(all, &record, entries);
		else
			prec_buf_put(&all->joined, record.bytes.data, record.bytes.size);
	}
	return hand_over(all, records, err);
}

static int walk_blocked(struct interpreters *all, pid_t tid, const struct image_entry *entry,
			struct prec_buf *entries, struct prec_error *err)
{
	bool has_more = true;

	if (!all->blocked && !(all->blocked = calloc(1, sizeof(*all->blocked))))
		return prec_fail_memory(err);
	all->blocked->image = entry->image;
	all->blocked->spare = entry->spare;
	for (int i = 0; has_more && i < MAX_WALKS; i++) {
		has_more = blocked_walk(all->blocked, tid);
		entries->size = 0;
		if (frames_number(&all->numbers, all->cpu_count, &all->blocked->head,
				  all->blocked->words, entries, err))
			return -1;
	}
	return 0;
}

int interpreters_join_blocked(struct interpreters *all, const struct prec_events *events,
			      struct prec_bytes *bytes, struct prec_error *err)
{
	struct prec_buf entries = { .big_endian = PREC_HOST_BIG_ENDIAN };
	struct prec_record record;
	struct image_entry entry;

	if (!all->walker || !bytes->size ||
	    prec_record_parse(events, bytes->data, &record) != PREC_PARSED ||
	    events->items[record.event].attr.exclude_callchain_user)
		return 0;
	if (!walker_find_image(all->walker, record.sample.tid, &entry))
		return 0;
	int result = walk_blocked(all, record.sample.tid, &entry, &entries, err);

	if (!result && entries.size) {
		put_joined(all, &record, prec_buf_bytes(&entries));
		result = hand_over(all, bytes, err);
	}
	prec_buf_free(&entries);
	return result;
}
