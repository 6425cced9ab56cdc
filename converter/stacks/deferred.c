#include "converter/stacks/deferred.h"

/* What comes before each record that is held. */
struct held_head {
	uint64_t time;
	uint64_t key; /* Of the chain that it is, or that it waits for. */
	uint64_t damage;
	uint32_t size;
	int32_t ring;
	bool restated, waits;
};

static bool waits_for_chain(const struct prec_record *record)
{
	return record->type == PERF_RECORD_SAMPLE && prec_sample_is_deferred(&record->sample);
}

static uint64_t chain_key(const struct prec_record *record, uint64_t cookie)
{
	return prec_mix(cookie) ^ (uint32_t)record->sample.tid;
}

static int hold(struct deferred *deferred, const struct prec_record *record, struct prec_error *err)
{
	const struct prec_words *chain = &record->sample.callchain;
	struct held_head head = {
		.time = record->time,
		.size = (uint32_t)record->bytes.size,
		.damage = record->damage,
		.ring = record->ring,
		.restated = record->restated,
		.waits = waits_for_chain(record),
	};

	if (head.waits)
		head.key = chain_key(record, prec_word(*chain, chain->count - 1));
	if (record->type == PREC_RECORD_CALLCHAIN_DEFERRED) {
		head.key = chain_key(record, record->sideband.id);
		uint64_t *position = prec_map_insert(&deferred->chains, head.key);

		if (!position)
			return prec_fail_memory(err);
		/* It cannot be 0: the sample that began the wait is held first. */
		if (!*position)
			*position = deferred->base + deferred->held.size;
	}
	prec_buf_put(&deferred->held, &head, sizeof(head));
	prec_buf_put(&deferred->held, record->bytes.data, record->bytes.size);
	return deferred->held.failed ? prec_fail_memory(err) : 0;
}

static struct held_head head_at(const struct deferred *deferred, uint64_t position)
{
	struct held_head head;

	memcpy(&head, deferred->held.data + (position - deferred->base), sizeof(head));
	return head;
}

/* It parsed when it was read, so it does again. */
static void parse_at(const struct deferred *deferred, uint64_t position, struct prec_record *ret)
{
	struct held_head head = head_at(deferred, position);

	prec_record_parse(&prec_reader_recording(deferred->reader)->defs.events,
			  deferred->held.data + (position - deferred->base) + sizeof(head), ret);
	ret->time = head.time;
	ret->damage = head.damage;
	ret->ring = head.ring;
	ret->restated = head.restated;
}

static uint64_t bytes_waiting(const struct deferred *deferred)
{
	return deferred->base + deferred->held.size - deferred->next;
}

/* Drop what has been handed on, once that is most of the buffer. */
static void compact(struct deferred *deferred)
{
	size_t done = deferred->next - deferred->base, waiting = bytes_waiting(deferred);

	if (done <= waiting)
		return;
	memmove(deferred->held.data, deferred->held.data + done, waiting);
	deferred->held.size = waiting;
	deferred->base = deferred->next;
}

/* Read ahead until the chain with @key is held, or there is no more hope or room. */
static int await_chain(struct deferred *deferred, uint64_t key, struct prec_words *chain,
		       struct prec_error *err)
{
	const uint64_t *position;

	while (!(position = prec_map_find(&deferred->chains, key))) {
		const struct prec_record *record;

		if (deferred->at_end || bytes_waiting(deferred) > DEFERRED_MAX_HELD_BYTES) {
			deferred->unjoined++;
			return 0;
		}
		int got = prec_reader_next(deferred->reader, &record, err);

		if (got < 0 || (got && hold(deferred, record, err)))
			return -1;
		deferred->at_end = !got;
	}
	parse_at(deferred, *position, &deferred->record);
	*chain = deferred->record.sideband.words;
	return 0;
}

static int next_held(struct deferred *deferred, const struct prec_record **ret,
		     struct prec_words *chain, struct prec_error *err)
{
	compact(deferred);
	struct held_head head = head_at(deferred, deferred->next);

	if (head.waits && await_chain(deferred, head.key, chain, err))
		return -1;
	parse_at(deferred, deferred->next, &deferred->record);
	if (deferred->record.type == PREC_RECORD_CALLCHAIN_DEFERRED)
		prec_map_remove(&deferred->chains, head.key);
	deferred->next += sizeof(head) + head.size;
	*ret = &deferred->record;
	return 1;
}

int deferred_next(struct deferred *deferred, const struct prec_record **ret,
		  struct prec_words *chain, struct prec_error *err)
{
	*chain = (struct prec_words){ 0 };
	if (!bytes_waiting(deferred)) {
		int got = deferred->at_end ? 0 : prec_reader_next(deferred->reader, ret, err);

		if (got <= 0 || !waits_for_chain(*ret))
			return got;
		if (hold(deferred, *ret, err))
			return -1;
	}
	return next_held(deferred, ret, chain, err);
}

void deferred_free(struct deferred *deferred)
{
	prec_buf_free(&deferred->held);
	prec_map_free(&deferred->chains);
}
