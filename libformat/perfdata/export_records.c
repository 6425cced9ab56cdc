/*
 * The records of an exported perf.data. Most go out as they came. Samples lose the fields that are
 * newer than perf 6.1 and gain their deferred call chains, and counts become perf stat's records.
 */
#include "libformat/base/clock.h"
#include "libformat/perfdata/export_parts.h"
#include "libformat/perfdata/marks.h"
#include "libformat/perfdata/pruned.h"
#include "libformat/record/interpreted.h"

#include <stdlib.h>

enum {
	/* Past this many, the oldest sample goes out with its kernel frames alone. */
	MAX_WAITING = 4096,
	STAT_ROUND_INTERVAL = 0,
	STAT_ROUND_FINAL = 1,
	STAT_TERM_AGGREGATION = 0,
	STAT_TERM_INTERVAL = 1,
	STAT_TERM_SCALE = 2,
	STAT_AGGREGATE_ALL = 1,
};

static void put_first_id(struct prec_buf *out, const struct prec_export_event *event)
{
	prec_buf_put(out, event->ids.data, 8);
}

static size_t begin_update(struct prec_buf *out, const struct prec_export_event *event,
			   enum prec_pd_update kind)
{
	size_t start = prec_record_begin(out, PREC_PD_RECORD_EVENT_UPDATE, 0);

	prec_buf_u64(out, kind);
	put_first_id(out, event);
	return start;
}

static void put_text_update(struct prec_buf *out, const struct prec_export_event *event,
			    enum prec_pd_update kind, const char *text)
{
	if (!text)
		return;
	size_t start = begin_update(out, event, kind);

	prec_buf_string(out, text);
	prec_record_end(out, start);
}

void prec_export_first_records(struct prec_export *export)
{
	struct prec_buf *out = &export->out;

	for (size_t i = 0; i < export->event_count; i++) {
		const struct prec_export_event *event = &export->events[i];
		uint64_t scale_bits;

		if (!event->source)
			continue;
		/* In a pipe, EVENT_DESC may have been too large for a record. */
		if (export->as_pipe)
			put_text_update(out, event, PREC_PD_UPDATE_NAME, event->source->name);
		put_text_update(out, event, PREC_PD_UPDATE_UNIT, event->source->unit);
		if (event->source->scale == 0)
			continue;
		size_t start = begin_update(out, event, PREC_PD_UPDATE_SCALE);

		memcpy(&scale_bits, &event->source->scale, sizeof(scale_bits));
		prec_buf_u64(out, scale_bits);
		prec_record_end(out, start);
	}
}

/* Any thread, any CPU, and the interval if there are several rounds. */
static void put_stat_preamble(struct prec_buf *out, uint64_t interval_ms)
{
	size_t start = prec_record_begin(out, PREC_PD_RECORD_THREAD_MAP, 0);

	prec_buf_u64(out, 1);
	prec_buf_u64(out, UINT64_MAX);
	prec_buf_zeros(out, 16); /* Its comm. */
	prec_record_end(out, start);

	start = prec_record_begin(out, PREC_PD_RECORD_CPU_MAP, 0);
	prec_buf_u16(out, 0); /* A list. */
	prec_buf_u16(out, 1);
	prec_buf_u16(out, UINT16_MAX);
	prec_record_end(out, start);

	const uint64_t terms[][2] = { { STAT_TERM_AGGREGATION, STAT_AGGREGATE_ALL },
				      { STAT_TERM_INTERVAL, interval_ms },
				      { STAT_TERM_SCALE, 1 } };

	start = prec_record_begin(out, PREC_PD_RECORD_STAT_CONFIG, 0);
	prec_buf_u64(out, PREC_COUNT_OF(terms));
	for (size_t i = 0; i < PREC_COUNT_OF(terms); i++) {
		prec_buf_u64(out, terms[i][0]);
		prec_buf_u64(out, terms[i][1]);
	}
	prec_record_end(out, start);
}

static void put_stat_round(struct prec_export *export, bool is_last)
{
	struct prec_buf *out = &export->out;
	bool is_only = is_last && !export->rounds;
	uint64_t start_ns = 0;

	prec_definitions_number(&export->recording->defs, PREC_FACT_START_NS, &start_ns);
	uint64_t elapsed = export->round_time > start_ns ? export->round_time - start_ns : 0;

	if (!export->rounds++)
		put_stat_preamble(out,
				  is_only ? 0 : elapsed / MILLISECOND + (elapsed < MILLISECOND));
	for (size_t i = 0; i < export->event_count; i++) {
		const struct prec_export_event *event = &export->events[i];

		if (!event->source)
			continue;
		size_t start = prec_record_begin(out, PREC_PD_RECORD_STAT, 0);

		put_first_id(out, event);
		prec_buf_u32(out, UINT32_MAX); /* Any CPU. */
		prec_buf_u32(out, 0);	       /* The one thread. */
		prec_buf_u64(out, event->value);
		prec_buf_u64(out, event->enabled);
		prec_buf_u64(out, event->running);
		prec_record_end(out, start);
	}
	size_t start = prec_record_begin(out, PREC_PD_RECORD_STAT_ROUND, 0);

	prec_buf_u64(out, is_only ? STAT_ROUND_FINAL : STAT_ROUND_INTERVAL);
	prec_buf_u64(out, elapsed);
	prec_record_end(out, start);
}

static void add_count(struct prec_export *export, const struct prec_sideband *count)
{
	struct prec_export_event *event = &export->events[count->event];

	if (count->flags & PREC_COUNT_SAMPLED || !event->source)
		return;
	if (export->round_is_open && count->time != export->round_time)
		put_stat_round(export, false);
	export->round_is_open = true;
	export->round_time = count->time;
	export->omitted.counts_merged |= event->next_round > export->rounds;
	event->next_round = export->rounds + 1;
	event->value += count->value;
	event->enabled += count->enabled;
	event->running += count->running;
}

static void drop_simd(struct prec_regs *regs)
{
	regs->abi &= ~(uint64_t)PREC_REGS_ABI_SIMD;
	regs->simd.count = 0;
}

static void put_sample(struct prec_export *export, struct prec_record *record)
{
	struct prec_sample *sample = &record->sample;
	const struct prec_attr *attr = &export->events[record->event].attr;

	if (sample->fields & PERF_SAMPLE_BRANCH_STACK) {
		/* The kernel leaves the index out of an empty stack, but perf looks for it. */
		if (!sample->branches.has_hw_index)
			sample->branches.hw_index = UINT64_MAX;
		sample->branches.has_hw_index =
			attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX;
		sample->branches.counters.count = 0;
	}
	if (sample->fields & PERF_SAMPLE_CALLCHAIN)
		export->omitted.interpreted |=
			prec_chain_split(&sample->callchain).entries.count != 0;
	if (sample->fields & PERF_SAMPLE_REGS_USER)
		drop_simd(&sample->regs_user);
	if (sample->fields & PERF_SAMPLE_REGS_INTR)
		drop_simd(&sample->regs_intr);
	if (sample->fields & PERF_SAMPLE_STACK_USER && sample->stack.pruned.word_size)
		export->omitted.records +=
			!prec_pd_write_dense(sample, record->misc, &export->stack, &export->out);
	else
		export->omitted.records += !prec_sample_write(sample, record->misc, &export->out);
}

/* Write the waiting sample number @index with these user frames, and take it off the list. */
static void release(struct prec_export *export, size_t index, struct prec_words user_frames)
{
	struct prec_export_waiting *waiting = &export->waiting[index];
	struct prec_buf *chain = &export->chain;
	struct prec_record record;

	prec_record_parse(&export->recording->defs.events, waiting->record, &record);
	record.sample.callchain.count -= 2;
	size_t room = (PREC_MAX_RECORD_BYTES - prec_sample_size(&record.sample)) / 8 - 1;

	if (user_frames.count > room)
		user_frames.count = room;
	chain->size = 0;
	prec_buf_words(chain, record.sample.callchain);
	if (user_frames.count)
		prec_buf_u64(chain, PERF_CONTEXT_USER);
	prec_buf_words(chain, user_frames);
	record.sample.callchain =
		(struct prec_words){ chain->data, chain->size / 8, chain->big_endian };
	put_sample(export, &record);

	free(waiting->record);
	export->waiting_count--;
	memmove(waiting, waiting + 1, (export->waiting_count - index) * sizeof(*waiting));
}

static bool hold_back(struct prec_export *export, const struct prec_record *record, uint64_t cookie)
{
	if (export->waiting_count == MAX_WAITING)
		release(export, 0, (struct prec_words){ 0 });
	if (!prec_grow(export->waiting, export->waiting_capacity, export->waiting_count + 1))
		return false;
	uint8_t *copy = malloc(record->bytes.size);

	if (!copy)
		return false;
	memcpy(copy, record->bytes.data, record->bytes.size);
	export->waiting[export->waiting_count++] =
		(struct prec_export_waiting){ record->sample.tid, cookie, copy };
	return true;
}

static void join_deferred(struct prec_export *export, const struct prec_record *record)
{
	for (size_t i = 0; i < export->waiting_count;) {
		if (export->waiting[i].cookie == record->sideband.id &&
		    export->waiting[i].tid == record->sample.tid)
			release(export, i, record->sideband.words);
		else
			i++;
	}
}

static bool add_sample(struct prec_export *export, const struct prec_record *record)
{
	struct prec_words chain = record->sample.callchain;
	struct prec_record copy = *record;

	if (!export->any_sample)
		export->first_sample_time = record->time;
	export->any_sample = true;
	export->last_sample_time = record->time;
	if (record->sample.fields & PERF_SAMPLE_CALLCHAIN && chain.count >= 2 &&
	    prec_word(chain, chain.count - 2) == PREC_CONTEXT_USER_DEFERRED)
		return hold_back(export, record, prec_word(chain, chain.count - 1));
	put_sample(export, &copy);
	return true;
}

/* perf gives up on an id that it does not know; 0 stands for the first event. */
static void add_unowned(struct prec_export *export, const struct prec_record *record)
{
	const struct prec_attr *attr =
		prec_events_trailer_attr(&export->recording->defs.events, -1);
	struct prec_sample trailer = record->sample;

	trailer.id = trailer.identifier = 0;
	export->omitted.records += !prec_sideband_write(
		record->type, record->misc, &record->sideband, attr, &trailer, &export->out);
}

static void add_sideband(struct prec_export *export, const struct prec_record *record)
{
	if (record->event < 0) {
		add_unowned(export, record);
		return;
	}
	if (record->type == PERF_RECORD_MMAP2)
		prec_export_data_mappings(export, record);
	prec_buf_put(&export->out, record->bytes.data, record->bytes.size);
}

static void put_mark(struct prec_export *export, uint32_t type, uint64_t flags)
{
	prec_pd_write_mark(&export->recording->defs.events, type,
			   &(struct prec_sideband){ .time = export->time, .flags = flags },
			   &export->out);
}

/* How many holes have begun by then. */
static uint64_t holes_begun(uint64_t damage)
{
	return (damage >> PREC_DAMAGE_PASSED_SHIFT) + !!(damage & PREC_DAMAGE_INSIDE);
}

/* perf warns of any LOST record. How much was lost is not known. */
static void put_loss(struct prec_export *export)
{
	add_unowned(export,
		    &(struct prec_record){ .type = PERF_RECORD_LOST, .sample.time = export->time });
	export->has_loss = true;
}

static void mark_damage(struct prec_export *export, uint64_t damage)
{
	if (holes_begun(damage) > holes_begun(export->damage))
		put_loss(export);
	if (damage != export->damage)
		put_mark(export, PREC_RECORD_DAMAGE, damage);
	export->damage = damage;
}

bool prec_export_record(struct prec_export *export, const struct prec_record *record)
{
	bool done = true;

	export->time = record->time;
	mark_damage(export, record->damage);
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		done = add_sample(export, record);
		break;
	case PREC_RECORD_CALLCHAIN_DEFERRED:
		join_deferred(export, record);
		break;
	case PREC_RECORD_COUNT:
		add_count(export, &record->sideband);
		break;
	case PREC_RECORD_PAUSE:
	case PREC_RECORD_RESUME:
	case PREC_RECORD_GAP_BEGIN:
	case PREC_RECORD_GAP_END:
		export->omitted.pauses |= record->type == PREC_RECORD_PAUSE;
		put_mark(export, record->type, record->sideband.flags);
		break;
	case PREC_RECORD_WAITING:
	case PREC_RECORD_UNSEEN:
		prec_pd_write_mark(&export->recording->defs.events, record->type, &record->sideband,
				   &export->out);
		break;
	default:
		add_sideband(export, record);
	}
	return done && !export->chain.failed;
}

static void mark_facts(struct prec_export *export)
{
	const struct prec_definitions *defs = &export->recording->defs;
	bool has_pairs = prec_definitions_fact(defs, PREC_FACT_LOOKOUTS);
	uint64_t value;

	for (size_t i = 0; i < defs->events.count; i++)
		has_pairs |= defs->events.items[i].attr.context_switch;
	for (uint32_t i = 0; has_pairs && i < PREC_PD_MARKED_FACTS; i++)
		if (prec_definitions_number(defs, prec_pd_marked_facts[i], &value))
			put_mark(export, PREC_PD_MARK_FACT + i, value);
}

bool prec_export_last_records(struct prec_export *export)
{
	const struct prec_recording *recording = export->recording;

	while (export->waiting_count)
		release(export, 0, (struct prec_words){ 0 });
	if (export->round_is_open)
		put_stat_round(export, true);
	mark_damage(export, recording->last_damage);
	mark_facts(export);
	if (recording->status == PREC_DAMAGED && !export->has_loss)
		put_loss(export);
	if (recording->status != PREC_COMPLETE)
		put_mark(export, PREC_PD_MARK_STATUS, recording->status);
	return !export->chain.failed;
}
