#include "recorder/ring/tracers.h"

#include <sys/param.h>

#include "recorder/system/clock.h"

enum {
	/* A ring of records with less room than this may have lost the news of a truncation. */
	CROWDED_BYTES = 256,
	/* With less room than this left in a batch, a piece starts the next one. */
	LEAST_PIECE_BYTES = 16 << 10,
	/*
	 * The kernel turns a tracer off only after it has told of the truncation, and a thread that
	 * is being made misses a change. So it is turned on in this many rounds.
	 */
	REVIVALS = 2,
};

void tracers_note_due(struct shared_ring *shared)
{
	struct traced *traced = &shared->traced;

	if (shared->due + CROWDED_BYTES > shared->ring.size)
		traced->revivals = REVIVALS;
	if (traced->aux.witness)
		return;
	traced->due = aux_unread(&traced->aux);
	if (traced->due + 1 < traced->aux.ring.size)
		return;
	traced->full_at = traced->aux.ring.position + traced->due;
	traced->revivals = REVIVALS;
	/* Its record was written before its head. */
	shared->due = ring_unread(&shared->ring);
}

static int send_trace(struct drain *drain, struct shared_ring *shared, size_t size, uint32_t flags,
		      struct prec_error *err)
{
	struct traced *traced = &shared->traced;
	struct prec_trace_head head = {
		.stream = traced->stream,
		.cpu = shared->cpu.number,
		.tid = shared->cpu.number < 0 ? drain->rings->counters->items[shared->owner].tid
					      : -1,
		.flags = flags,
		.time = record_clock_ns(),
		.reference = cpu_ticks(),
	};

	for (size_t room; size; size -= room) {
		uint8_t *to = queue_reserve(&drain->store->queue,
					    sizeof(head) + MIN(size, LEAST_PIECE_BYTES), &room);

		if (!to)
			return prec_fail_memory(err);
		room = MIN(room - sizeof(head), size);
		head.offset = traced->aux.ring.position;
		memcpy(to, &head, sizeof(head));
		aux_take(&traced->aux, to + sizeof(head), room);
		queue_commit(&drain->store->queue, STORE_TRACE, 0, sizeof(head) + room);
		head.flags = PREC_TRACE_JOINED;
	}
	return 0;
}

int tracers_move(struct drain *drain, struct shared_ring *shared, struct prec_error *err)
{
	size_t size = shared->traced.due;

	shared->traced.due = 0;
	return send_trace(drain, shared, size, 0, err);
}

void tracers_see(struct shared_ring *shared, const uint8_t *record)
{
	if (!store_is_truncation(record))
		return;
	shared->traced.truncated_at = prec_load64(record + 8, PREC_HOST_BIG_ENDIAN) +
				      prec_load64(record + 16, PREC_HOST_BIG_ENDIAN);
	shared->traced.revivals = REVIVALS;
}

/* A tracer that starts on a full ring is turned off without a record. */
static int tell_of_truncation(struct drain *drain, struct shared_ring *shared,
			      struct prec_error *err)
{
	const struct counter *owner = &drain->rings->counters->items[shared->owner];
	struct traced *traced = &shared->traced;
	pid_t tid = shared->cpu.number < 0 ? owner->tid : -1;
	struct prec_sideband body = { .address = traced->full_at,
				      .flags = PERF_AUX_FLAG_TRUNCATED };
	struct prec_sample trailer = { .identifier = owner->id,
				       .id = owner->id,
				       .pid = -1,
				       .tid = tid,
				       .time = record_clock_ns(),
				       .cpu = (uint32_t)shared->cpu.number };

	if (traced->full_at <= traced->truncated_at)
		return 0;
	traced->truncated_at = traced->full_at;
	return drain_synthesize(drain, PERF_RECORD_AUX, &body, &trailer, err);
}

static struct shared_ring *ring_of(const struct rings *rings, size_t counter)
{
	return &rings->items[rings->of_counter[counter]];
}

/* One whose ring was left for a later round would only be turned off again. */
static bool is_to_revive(const struct shared_ring *shared)
{
	return shared->traced.revivals && !shared->traced.due && !shared->due;
}

int tracers_revive(struct drain *drain, struct prec_error *err)
{
	struct rings *rings = drain->rings;
	bool has_any = false;

	for (size_t i = 0; i < rings->count; i++)
		has_any |= is_to_revive(&rings->items[i]);
	for (size_t i = 0; has_any && i < rings->connected; i++)
		if (is_to_revive(ring_of(rings, i)))
			counter_restart(&rings->counters->items[i]);
	for (size_t i = 0; i < rings->count; i++) {
		if (!is_to_revive(&rings->items[i]))
			continue;
		rings->items[i].traced.revivals--;
		if (tell_of_truncation(drain, &rings->items[i], err))
			return -1;
	}
	return 0;
}

static void for_each_tracer(const struct rings *rings, void (*act)(const struct counter *))
{
	for (size_t i = 0; i < rings->connected; i++)
		if (ring_has_tracer(ring_of(rings, i)))
			act(&rings->counters->items[i]);
}

static int send_snapshot(struct drain *drain, struct shared_ring *shared, struct prec_error *err)
{
	uint64_t most = drain->rings->counters->plan->options->snapshot_bytes;
	struct aux_ring *aux = &shared->traced.aux;
	uint64_t last_end = aux->ring.position;
	size_t size = aux_begin_snapshot(aux, most ? most : SIZE_MAX);
	uint32_t flags = aux->ring.position == last_end ? 0 : PREC_TRACE_OVERWRITTEN;

	drain->has_snapshot |= size != 0;
	shared->traced.revivals = REVIVALS;
	return send_trace(drain, shared, size, PREC_TRACE_SNAPSHOT | flags, err);
}

/* All tracers stop first, so that none goes over the moment of interest while others are read. */
static int take_snapshots(struct drain *drain, struct prec_error *err)
{
	struct rings *rings = drain->rings;

	/* Nothing tells how old a trace is, so a dump starts with all that has been kept. */
	if (queue_send(&drain->store->queue, STORE_OPEN_DUMP,
		       MAX(drain->snapshot_at, drain->watermark + 1), NULL, 0, err))
		return -1;
	drain->snapshot_at = record_clock_ns();
	for_each_tracer(rings, counter_interrupt);
	for (size_t i = 0; i < rings->count; i++)
		if (ring_has_tracer(&rings->items[i]) &&
		    send_snapshot(drain, &rings->items[i], err))
			return -1;
	for_each_tracer(rings, counter_restart);
	return 0;
}

int tracers_catch_up(struct drain *drain, struct prec_error *err)
{
	const struct rings *rings = drain->rings;

	if (rings->counters->plan->options->snapshot)
		return take_snapshots(drain, err);
	for (size_t i = 0; i < rings->connected; i++)
		if (ring_has_tracer(ring_of(rings, i)))
			counters_publish_trace(rings->counters, i);
	return 0;
}

void tracers_publish(const struct rings *rings)
{
	for (const struct shared_ring *shared = rings->items; shared < rings->items + rings->count;
	     shared++)
		if (ring_has_tracer(shared) && !shared->traced.aux.witness)
			counters_publish_trace(rings->counters, shared->owner);
}
