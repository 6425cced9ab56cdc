#include "recorder/ring/copies.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libformat/base/clock.h"

/* A copy comes microseconds after its sample. A much later one is that of a lost sample. */
#define LONGEST_DELAY MILLISECOND

enum {
	/* A storm is more copies than this at once, and then more than one in so many ns. */
	BURST_COPIES = 20000,
	COPY_EVERY = 100000,
};

/* How each sample of a copier starts. */
struct copy_start {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t time;
};

int joiner_create(struct rings *rings, struct pruner *pruner, struct copy_joiner **ret,
		  struct prec_error *err)
{
	*ret = NULL;
	if (!event_list_has_copies(&rings->counters->plan->events, COPIES_APART))
		return 0;
	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return prec_fail_memory(err);
	(*ret)->rings = rings;
	(*ret)->pruner = pruner;
	return 0;
}

/* The event of a sample that has its copy apart; NULL for any other record. */
static const struct event *event_of(const struct copy_joiner *joiner, const uint8_t *record,
				    int *owner)
{
	const struct event *events = joiner->rings->counters->plan->events.items;

	*owner = prec_events_owner(joiner->pruner->events, record);
	if (prec_header_load(record, PREC_HOST_BIG_ENDIAN).type != PERF_RECORD_SAMPLE || *owner < 0)
		return NULL;
	return events[*owner].copies == COPIES_APART ? &events[*owner] : NULL;
}

/* Throw away all before the first copy from @time on. False if there is none. */
static bool skip_to(struct ring *copies, uint64_t time, struct copy_start *ret)
{
	while (ring_unread(copies) >= sizeof(*ret)) {
		ring_peek(copies, ret, sizeof(*ret));
		if (ret->header.type == PERF_RECORD_SAMPLE && ret->time >= time)
			return true;
		ring_release(copies, MAX(ret->header.size, PREC_HEADER_BYTES));
	}
	return false;
}

/* Whether the records from @offset on show that there may have been another hit by @time. */
static bool was_hit_again(struct copy_joiner *joiner, const struct ring *ring, size_t offset,
			  uint64_t time)
{
	for (size_t unread = ring_unread(ring); offset < unread;) {
		const uint8_t *record = ring_record(ring, offset, joiner->wrapped_record);
		struct prec_header header = prec_header_load(record, PREC_HOST_BIG_ENDIAN);
		uint64_t its_time = 0;
		int owner;

		if (header.type == PERF_RECORD_LOST || header.size < PREC_HEADER_BYTES)
			return true;
		bool is_hit = event_of(joiner, record, &owner);

		prec_events_time(joiner->pruner->events, owner, record, &its_time);
		if (its_time > time || is_hit)
			return its_time <= time;
		offset += header.size;
	}
	return false;
}

/* Lend @sample the copy at the start of @copies. Registers of its own stay. */
static void attach(struct copy_joiner *joiner, const struct event *event, const struct ring *copies,
		   struct prec_sample *sample)
{
	const uint8_t *record = ring_record(copies, 0, joiner->wrapped_copy);
	size_t size = prec_header_load(record, PREC_HOST_BIG_ENDIAN).size - PREC_HEADER_BYTES;
	struct prec_attr attr = event_copier_attr(event);
	struct prec_sample copy;

	if (prec_sample_parse(&attr, record + PREC_HEADER_BYTES, size, PREC_HOST_BIG_ENDIAN, &copy))
		return;
	sample->stack = copy.stack;
	if (!event->asked_registers)
		sample->regs_user = copy.regs_user;
	joiner->credit--;
}

int joiner_take(struct copy_joiner *joiner, const struct shared_ring *shared, const uint8_t *record,
		size_t end, struct prec_buf *out, struct prec_error *err)
{
	struct prec_header header = prec_header_load(record, PREC_HOST_BIG_ENDIAN);
	struct ring *copies =
		shared->copies ? &joiner->rings->items[shared->copies - 1].ring : NULL;
	struct prec_sample sample;
	struct copy_start copy;
	int owner;
	const struct event *event = event_of(joiner, record, &owner);

	if (!event)
		return pruner_copy(joiner->pruner, record, out, err);
	struct prec_attr attr = event_counter_attr(event);

	if (prec_sample_parse(&attr, record + PREC_HEADER_BYTES, header.size - PREC_HEADER_BYTES,
			      PREC_HOST_BIG_ENDIAN, &sample))
		return pruner_copy(joiner->pruner, record, out, err);
	sample.fields |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	sample.stack = (struct prec_user_stack){ 0 };
	if (!event->asked_registers)
		sample.regs_user = (struct prec_regs){ 0 };
	bool has_copy = copies && skip_to(copies, sample.time, &copy) && copy.tid == sample.tid &&
			copy.time - sample.time < LONGEST_DELAY &&
			!was_hit_again(joiner, &shared->ring, end, copy.time);

	if (has_copy)
		attach(joiner, event, copies, &sample);
	if (pruner_write(joiner->pruner, owner, header.misc, &sample, out, err))
		return -1;
	if (has_copy)
		ring_release(copies, copy.header.size);
	return 0;
}

bool joiner_sees_storm(struct copy_joiner *joiner, uint64_t now)
{
	if (!joiner)
		return false;
	uint64_t earned = (now - joiner->credited_at) / COPY_EVERY;

	joiner->credited_at += earned * COPY_EVERY;
	joiner->credit = MIN(MAX(joiner->credit, -BURST_COPIES) + (int64_t)earned, BURST_COPIES);
	return joiner->credit < 0;
}
