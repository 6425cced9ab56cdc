#include "recorder/ring/drain.h"

#include <stdlib.h>
#include <sys/param.h>

#include "recorder/ring/losses.h"
#include "recorder/ring/tracers.h"
#include "recorder/system/clock.h"

/* The kernel stamps a record before it publishes it, and a virtual CPU can be stopped between. */
#define LATENESS (100 * MILLISECOND)

enum {
	/* The sideband is worth more than samples, and may overfill the queue this far. */
	SIDEBAND_PERCENT = 150,
	/* A mapping with the longest path. A ring with more room than this has refused nothing. */
	LARGEST_SIDEBAND_BYTES = PATH_MAX + 256,
	/* Samples may be left in a ring while they take no more than this part of it. */
	WAITING_SHARE = 8,
	PRESSED_STACK_BYTES = 512,
	LEAST_HISTORY_BYTES = 8 << 20,
	/* A ring gets its room back each time that this much of it has been read. */
	STRIDE_BYTES = 64 << 10,
};

int drain_init(struct drain *drain, struct rings *rings, struct record_filter *filter,
	       struct interpreters *interpreters, struct store_thread *store,
	       struct prec_error *err)
{
	const struct rec_options *options = rings->counters->plan->options;
	size_t overwritten = rings_bytes(rings, RING_OVERWRITTEN);

	*drain = (struct drain){
		.rings = rings,
		.filter = filter,
		.interpreters = interpreters,
		.store = store,
		.events = &store->events,
		.drained_at = record_clock_ns(),
		.snapshot_at = record_clock_ns(),
		.history_limit = overwritten ? MAX(overwritten, LEAST_HISTORY_BYTES) : 0,
		.taken.big_endian = PREC_HOST_BIG_ENDIAN,
	};
	if (!prec_buf_reserve(&drain->wrapped, UINT16_MAX))
		return prec_fail_memory(err);
	if (pruner_create(drain->events, options->user_regs, &drain->pruner, err))
		return -1;
	return joiner_create(rings, drain->pruner, &drain->joiner, err);
}

void drain_deinit(struct drain *drain)
{
	free(drain->joiner);
	pruner_destroy(drain->pruner);
	prec_buf_free(&drain->taken);
	prec_buf_free(&drain->wrapped);
}

static struct prec_header header_at(const uint8_t *record)
{
	return prec_header_load(record, PREC_HOST_BIG_ENDIAN);
}

static uint64_t time_of(const struct drain *drain, const uint8_t *record)
{
	uint64_t time = 0;

	prec_events_time(drain->events, prec_events_owner(drain->events, record), record, &time);
	return time;
}

/* How many of @size bytes are whole records. */
static size_t whole_records(const uint8_t *records, size_t size)
{
	size_t whole = 0, length;

	while ((length = prec_whole_length(records + whole, size - whole, PREC_HOST_BIG_ENDIAN)))
		whole += length;
	return whole;
}

static int enqueue(struct drain *drain, struct cpu cpu, const uint8_t *records, size_t size,
		   struct prec_error *err)
{
	if (interpreters_see(drain->interpreters, drain->events,
			     (struct prec_bytes){ records, size }, err))
		return -1;
	for (size_t done = 0, room; done < size;) {
		uint8_t *to =
			queue_reserve(&drain->store->queue, header_at(records + done).size, &room);

		if (!to)
			return prec_fail_memory(err);
		size_t taken =
			size - done <= room ? size - done : whole_records(records + done, room);

		memcpy(to, records + done, taken);
		queue_commit(&drain->store->queue, STORE_RECORDS, cpu.number, taken);
		done += taken;
	}
	return 0;
}

int drain_send(struct drain *drain, struct cpu cpu, const uint8_t *records, size_t size,
	       struct prec_error *err)
{
	for (size_t at = 0; drain->pruner && at < size; at += header_at(records + at).size)
		if (pruner_follow(drain->pruner, records + at, err))
			return -1;
	return enqueue(drain, cpu, records, size, err);
}

int drain_send_fact(struct drain *drain, const char *key, uint64_t value, struct prec_error *err)
{
	return queue_send(&drain->store->queue, STORE_FACT, value, key, strlen(key) + 1, err);
}

int drain_synthesize(struct drain *drain, uint32_t type, const struct prec_sideband *body,
		     const struct prec_sample *trailer, struct prec_error *err)
{
	struct prec_buf record = { .big_endian = PREC_HOST_BIG_ENDIAN };
	struct cpu cpu = trailer ? (struct cpu){ (int)trailer->cpu } : CPU_ANY;

	prec_sideband_write(type, 0, body, prec_events_trailer_attr(drain->events, -1), trailer,
			    &record);
	int result = record.failed ? prec_fail_memory(err)
				   : drain_send(drain, cpu, record.data, record.size, err);

	prec_buf_free(&record);
	return result;
}

/* All that the kernel wrote passes through here or the joiner, and then through send_taken(). */
static int take(struct drain *drain, const uint8_t *record, struct prec_error *err)
{
	if (drain->pruner)
		return pruner_copy(drain->pruner, record, &drain->taken, err);
	prec_buf_put(&drain->taken, record, header_at(record).size);
	return drain->taken.failed ? prec_fail_memory(err) : 0;
}

static int send_taken(struct drain *drain, struct cpu cpu, struct prec_error *err)
{
	struct prec_bytes records = prec_buf_bytes(&drain->taken);

	drain->taken.size = 0;
	if ((filter_is_needed(drain->filter) &&
	     filter_apply(drain->filter, drain->taken.data, &records.size, err)) ||
	    interpreters_join(drain->interpreters, drain->events, &records, err))
		return -1;
	return enqueue(drain, cpu, records.data, records.size, err);
}

int drain_send_sleeper(struct drain *drain, const struct sleeper_reader *reader,
		       struct prec_sample *sample, struct prec_error *err)
{
	int owner = (int)prec_events_find_id(drain->events, sample->identifier)->event;
	uint16_t misc = sample->callchain.count ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

	if (pruner_write(drain->pruner, owner, misc, sample, &drain->taken, err))
		return -1;
	struct prec_bytes native = prec_buf_bytes(&drain->taken), record = native;

	drain->taken.size = 0;
	if (interpreters_join_blocked(drain->interpreters, drain->events, &record, err))
		return -1;
	if (record.data != native.data && sleeper_has_woken(reader, sample->tid))
		record = native;
	return enqueue(drain, CPU_ANY, record.data, record.size, err);
}

/* The record that starts @offset bytes into the @unread ones; NULL after a failure. */
static const uint8_t *record_in(struct drain *drain, const struct shared_ring *shared,
				size_t offset, size_t unread, struct prec_error *err)
{
	const uint8_t *record = ring_record(&shared->ring, offset, drain->wrapped.data);

	if (prec_whole_length(record, unread - offset, PREC_HOST_BIG_ENDIAN))
		return record;
	prec_error_set(err, PREC_ERROR_MALFORMED, 0,
		       "the kernel left a malformed record in the ring of CPU %d",
		       shared->cpu.number);
	return NULL;
}

/* Move the next stride of what is due. */
static int move_some(struct drain *drain, struct shared_ring *shared, struct prec_error *err)
{
	const uint8_t *record;
	size_t size = 0;

	do {
		record = record_in(drain, shared, size, shared->due, err);
		if (!record)
			return -1;
		size += header_at(record).size;
		if (drain->joiner
			    ? joiner_take(drain->joiner, shared, record, size, &drain->taken, err)
			    : take(drain, record, err))
			return -1;
		if (header_at(record).type == PERF_RECORD_LOST)
			shared->announced_lost += prec_load64(record + 16, PREC_HOST_BIG_ENDIAN);
		else if (header_at(record).type == PERF_RECORD_AUX)
			tracers_see(shared, record);
	} while (size < MIN(shared->due, STRIDE_BYTES));
	if (shared->use == RING_SIDEBAND) {
		shared->last_time = time_of(drain, record);
		drain->is_urgent =
			drain->is_urgent ||
			store_finds_urgent(drain->store, drain->taken.data, drain->taken.size);
	}
	ring_release(&shared->ring, size);
	shared->due -= size;
	return send_taken(drain, shared->cpu, err);
}

/* Show the pruner what it has not yet seen of a ring, and leave it there. */
static int preview(struct drain *drain, struct shared_ring *shared, struct prec_error *err)
{
	uint64_t start = shared->ring.position;
	size_t unread = drain->pruner ? ring_unread(&shared->ring) : 0;

	for (size_t at = MAX(shared->previewed, start) - start; at < unread;) {
		const uint8_t *record = record_in(drain, shared, at, unread, err);

		if (!record || pruner_follow(drain->pruner, record, err))
			return -1;
		at += header_at(record).size;
	}
	shared->previewed = start + unread;
	return 0;
}

/* A ring announces a loss only with its next record, which is too late to keep names right. */
static int move_sideband(struct drain *drain, size_t index, struct prec_error *err)
{
	struct shared_ring *shared = &drain->rings->items[index];
	uint64_t start = shared->ring.position, announced = shared->announced_lost, lost;

	shared->due = ring_unread(&shared->ring);
	drain->saw_sideband |= shared->due != 0;
	drain->history_bytes += shared->due;
	if (preview(drain, shared, err))
		return -1;
	while (shared->due)
		if (move_some(drain, shared, err))
			return -1;
	size_t peak = shared->ring.position - start + ring_unread(&shared->ring);

	if (peak + LARGEST_SIDEBAND_BYTES < shared->ring.size)
		return 0;
	int known = losses_of_ring(drain->rings, index, &lost, err);

	if (known < 0)
		return -1;
	if ((!known || lost > announced) &&
	    (!drain->hole_start || shared->last_time < drain->hole_start))
		drain->hole_start = MAX(shared->last_time, drain->watermark) + 1;
	return 0;
}

static bool queue_has_room(struct drain *drain, unsigned percent)
{
	if (drain->is_last || queue_percent_full(&drain->store->queue) < percent)
		return true;
	drain->is_behind = true;
	return false;
}

static bool sideband_is_whole(const struct drain *drain)
{
	return !drain->hold_watermark && !drain->hole_start;
}

static int move_all_sideband(struct drain *drain, struct prec_error *err)
{
	struct rings *rings = drain->rings;

	if (interpreters_take_walks(drain->interpreters, drain->watermark, err))
		return -1;
	for (size_t i = 0; i < rings->count; i++)
		if (rings->items[i].use == RING_SIDEBAND && rings->items[i].ring.control &&
		    move_sideband(drain, i, err))
			return -1;
	if (!drain->pruner || !drain->hole_start)
		return 0;
	return images_note_loss(&drain->pruner->images, drain->hole_start, record_clock_ns(), err);
}

/* Sideband that has no ring of its own lies among the samples, of its own CPU and of others. */
static int preview_shared_rings(struct drain *drain, struct prec_error *err)
{
	struct rings *rings = drain->rings;
	bool is_shared = false;

	for (size_t i = 0; i < rings->count; i++)
		is_shared |= rings->items[i].use == RING_SIDEBAND && !rings->items[i].ring.control;
	for (size_t i = 0; is_shared && i < rings->count; i++)
		if (rings->items[i].use == RING_SAMPLES && preview(drain, &rings->items[i], err))
			return -1;
	return 0;
}

/*
 * Whether this round takes so long that a ring could overflow, as when hundreds of CPUs are busy.
 * It is then better to prune only the top of each copy, unless the user has chosen their size.
 */
static bool is_pressed(const struct drain *drain, const struct shared_ring *shared)
{
	const struct event_list *events = &drain->rings->counters->plan->events;
	size_t unread = shared->due ? ring_unread(&shared->ring) : 0, size = shared->ring.size;

	return unread > size / 2 && unread - shared->due > size / 4 &&
	       !event_list_has_copies(events, COPIES_FIXED);
}

static int move_samples(struct drain *drain, struct shared_ring *shared, struct prec_error *err)
{
	/* A tracer's records are few, and must not be parted from its trace. */
	if (shared->traced.due && !queue_has_room(drain, 100))
		return 0;
	bool has_trace = shared->traced.due;

	if (has_trace && tracers_move(drain, shared, err))
		return -1;
	while (shared->due && (has_trace || queue_has_room(drain, 100))) {
		if (drain->pruner && is_pressed(drain, shared))
			drain->pruner->most_bytes = PRESSED_STACK_BYTES;
		if (move_some(drain, shared, err))
			return -1;
	}
	if (drain->pruner)
		drain->pruner->most_bytes = 0;
	return 0;
}

static int move_all(struct drain *drain, struct prec_error *err)
{
	struct rings *rings = drain->rings;
	uint64_t began = record_clock_ns();

	for (size_t i = 0; i < rings->count; i++) {
		struct shared_ring *shared = &rings->items[i];

		if (shared->use != RING_SAMPLES)
			continue;
		shared->due = ring_unread(&shared->ring);
		if (ring_has_tracer(shared))
			tracers_note_due(shared);
	}
	if (move_all_sideband(drain, err) || preview_shared_rings(drain, err) ||
	    queue_send(&drain->store->queue, STORE_SIDEBAND, sideband_is_whole(drain), NULL, 0,
		       err))
		return -1;

	/* Each has its turn at being first, in case the queue fills. */
	rings->turn++;
	for (size_t i = 0; i < rings->count; i++)
		if (move_samples(drain, &rings->items[(i + rings->turn) % rings->count], err))
			return -1;
	if (!drain->is_behind)
		drain->drained_at = began;
	return tracers_revive(drain, err);
}

/*
 * A sample can lie in an overwritten ring for any length of time, and the store must keep every
 * change since then in order to name it. So the watermark moves only to keep that history within
 * its limit, and a dump leaves out the samples that are older.
 */
static void keep_history(struct drain *drain, uint64_t settled)
{
	if (drain->history_bytes < drain->history_limit / 2)
		return;
	drain->watermark = MAX(drain->watermark, drain->history_mark);
	drain->history_mark = settled;
	drain->history_bytes = 0;
	descendants_end_round(&drain->filter->descendants);
}

static uint64_t settled_time(void)
{
	uint64_t now = record_clock_ns();

	return MAX(now, LATENESS) - LATENESS;
}

static int end_round(struct drain *drain, struct prec_error *err)
{
	if (drain->pruner && images_advance(&drain->pruner->images, drain->watermark, err))
		return -1;
	return queue_send(&drain->store->queue, STORE_ROUND, drain->watermark, &drain->drained_at,
			  sizeof(drain->drained_at), err);
}

int drain_round(struct drain *drain, struct prec_error *err)
{
	uint64_t settled = settled_time();

	drain->saw_sideband = drain->is_behind = false;
	if (!queue_has_room(drain, SIDEBAND_PERCENT))
		return 0;
	if (move_all(drain, err))
		return -1;
	if (!drain->is_behind)
		filter_end_round(drain->filter, drain->history_limit);
	if (!drain->is_behind && sideband_is_whole(drain)) {
		if (drain->history_limit)
			keep_history(drain, settled);
		else
			drain->watermark = MAX(drain->watermark, settled);
	}
	return end_round(drain, err);
}

int drain_hurry(struct drain *drain, struct prec_error *err)
{
	drain->is_urgent = true;
	return end_round(drain, err);
}

bool drain_samples_can_wait(const struct drain *drain)
{
	bool has_sideband = drain->saw_sideband;

	for (size_t i = 0; i < drain->rings->count; i++) {
		const struct shared_ring *shared = &drain->rings->items[i];

		if ((shared->use == RING_SAMPLES || shared->use == RING_COPIES) &&
		    shared->ring.control &&
		    ring_unread(&shared->ring) > shared->ring.size / WAITING_SHARE)
			return false;
		if (shared->use == RING_SIDEBAND && shared->ring.control)
			has_sideband |= ring_unread(&shared->ring) != 0;
	}
	return has_sideband && !drain->is_behind && !queue_percent_full(&drain->store->queue) &&
	       !filter_is_needed(drain->filter) && !drain->rings->streams;
}

int drain_sideband(struct drain *drain, struct prec_error *err)
{
	drain->saw_sideband = false;
	if (move_all_sideband(drain, err))
		return -1;
	return drain->saw_sideband ? end_round(drain, err) : 0;
}

/* The earliest time in a dump, and the latest at which one of its rings begins with a part gone. */
struct dump_times {
	uint64_t oldest, wrapped;
};

/* Copy an overwritten ring, without the records that can no longer be named. */
static int copy_overwritten(struct drain *drain, struct shared_ring *shared, struct prec_buf *copy,
			    struct dump_times *times, struct prec_error *err)
{
	bool is_whole = ring_copy_backward(&shared->ring, copy);
	size_t start = 0;

	if (copy->failed)
		return prec_fail_memory(err);
	while (start < copy->size && time_of(drain, copy->data + start) <= drain->watermark)
		start += header_at(copy->data + start).size;
	copy->size -= start;
	if (!copy->size)
		return 0;
	memmove(copy->data, copy->data + start, copy->size);
	uint64_t first = time_of(drain, copy->data);

	times->oldest = MIN(times->oldest, first);
	if (!is_whole || start)
		times->wrapped = MAX(times->wrapped, first);
	return 0;
}

static int send_copy(struct drain *drain, struct cpu cpu, const struct prec_buf *copy,
		     struct prec_error *err)
{
	for (size_t at = 0; at < copy->size; at += header_at(copy->data + at).size)
		if (take(drain, copy->data + at, err) ||
		    (drain->taken.size >= STRIDE_BYTES && send_taken(drain, cpu, err)))
			return -1;
	return send_taken(drain, cpu, err);
}

static int send_dump(struct drain *drain, struct prec_buf *copies, struct prec_error *err)
{
	struct rings *rings = drain->rings;
	struct dump_times times = { .oldest = record_clock_ns() };
	uint64_t settled = settled_time();

	for (size_t i = 0; i < rings->count; i++)
		if (rings->items[i].use == RING_OVERWRITTEN &&
		    copy_overwritten(drain, &rings->items[i], &copies[i], &times, err))
			return -1;
	drain->is_behind = false;
	if (move_all(drain, err) ||
	    drain_send_fact(drain, PREC_FACT_WRAPPED_NS, times.wrapped, err) ||
	    queue_send(&drain->store->queue, STORE_OPEN_DUMP, times.oldest, NULL, 0, err))
		return -1;
	for (size_t i = 0; i < rings->count; i++) {
		if (send_copy(drain, rings->items[i].cpu, &copies[i], err))
			return -1;
		prec_buf_free(&copies[i]);
	}
	if (!drain->is_behind && !drain->hole_start)
		drain->watermark = MAX(drain->watermark, settled);
	return end_round(drain, err);
}

int drain_dump(struct drain *drain, struct prec_error *err)
{
	if (!drain->history_limit)
		return drain_round(drain, err);
	struct prec_buf *copies = calloc(drain->rings->count, sizeof(*copies));

	if (!copies)
		return prec_fail_memory(err);
	int result = send_dump(drain, copies, err);

	for (size_t i = 0; i < drain->rings->count; i++)
		prec_buf_free(&copies[i]);
	free(copies);
	return result;
}
