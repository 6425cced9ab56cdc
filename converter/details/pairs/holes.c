/*
 * A ring tells of a loss only with the next record that fits, which can be long after, and the
 * kernel stamps the LOST record with that survivor's time or a little later. So the hole reaches
 * back to the ring's record before, past any number of the other rings' records. A record that only
 * looks like the survivor gets a hole on both sides.
 */
#include "converter/details/pairs/holes.h"

#include <stdlib.h>

/* A LOST record comes this soon after its survivor, unless the CPU was held up. */
#define SURVIVOR_NS 100000

/* After the record of this number, a ring begins or ceases to drop records. */
struct hole_edge {
	uint64_t after;
	int64_t dropping; /* 1 or -1; from holes_end() on, how many rings are then dropping. */
};

struct ring_history {
	uint64_t last, previous; /* The numbers of its last two records, or 0. */
	uint64_t last_time;
	int32_t last_tid;
	int last_event;
	bool last_is_loss;
	size_t holes_before; /* Of the recording, before its last record. */
};

/* A ring was dropping records from after number @from to after number @to. */
static int add_hole(struct record_holes *h, uint64_t from, uint64_t to, struct prec_error *err)
{
	if (!prec_grow(h->edges, h->edge_capacity, h->edge_count + 2))
		return prec_fail_memory(err);
	h->edges[h->edge_count++] = (struct hole_edge){ from, 1 };
	h->edges[h->edge_count++] = (struct hole_edge){ to, -1 };
	return 0;
}

/* An overwritten ring that begins after the others have wrapped has lost nothing. */
static bool has_wrapped(const struct detail_context *ctx, const struct prec_record *oldest)
{
	uint64_t wrapped_ns;

	return !prec_definitions_number(ctx->defs, PREC_FACT_WRAPPED_NS, &wrapped_ns) ||
	       oldest->time <= wrapped_ns;
}

static int follow_ring(struct record_holes *h, const struct detail_context *ctx,
		       const struct prec_record *record, struct prec_error *err)
{
	const struct prec_event *event = &ctx->events->items[record->event];
	struct value cpu = detail_cpu(record);
	/* rec's own event has a ring to itself on each CPU. */
	uint64_t key = (cpu.type == VALUE_NULL ? 0 : (uint64_t)cpu.integer + 1) << 2 |
		       event->attr.write_backward << 1 | !!(event->flags & PREC_EVENT_TRACKER);
	struct ring_history *ring = state_get(&h->rings, key, sizeof(*ring), err);
	uint64_t before = h->now.number - 1, holes_before = record->damage & PREC_DAMAGE_BEFORE;
	int result = 0;

	if (!ring)
		return -1;
	if (record->type == PERF_RECORD_LOST) {
		bool may_have_survived = ring->last && ring->last_event == record->event &&
					 ring->last_tid == record->sample.tid;

		if (may_have_survived)
			result = add_hole(h, ring->previous, ring->last - 1, err);
		if (!result && (!may_have_survived || record->time - ring->last_time > SURVIVOR_NS))
			result = add_hole(h, ring->last, before, err);
	} else if (ring->last_is_loss && record->time == ring->last_time) {
		result = add_hole(h, ring->previous, ring->last - 1, err);
	} else if (event->attr.write_backward && !ring->last && has_wrapped(ctx, record)) {
		result = add_hole(h, 0, before, err);
	}
	/* A missing block has taken a piece out of each ring, or nothing. */
	if (!result && holes_before != ring->holes_before &&
	    (add_hole(h, ring->last, ring->last, err) || add_hole(h, before, before, err)))
		return -1;
	*ring = (struct ring_history){ .last = h->now.number,
				       .previous = ring->last,
				       .last_time = record->time,
				       .last_tid = record->sample.tid,
				       .last_event = record->event,
				       .last_is_loss = record->type == PERF_RECORD_LOST,
				       .holes_before = holes_before };
	return result;
}

int holes_step(struct record_holes *h, const struct detail_context *ctx,
	       const struct prec_record *record, struct prec_error *err)
{
	uint32_t type = record->type, passed = record->damage >> PREC_DAMAGE_PASSED_SHIFT;

	h->now.number++;
	h->now.known_holes +=
		h->is_paused || type == PREC_RECORD_GAP_BEGIN || type == PREC_RECORD_GAP_END;
	if (type == PREC_RECORD_PAUSE || type == PREC_RECORD_RESUME) {
		/* With only some events off, records go on coming, and may still be partners. */
		bool only_some = record->sideband.flags & PREC_PAUSE_SOME;

		h->now.known_holes += only_some;
		h->is_paused = type == PREC_RECORD_PAUSE && (h->is_paused || !only_some);
	}
	if (!h->matter)
		return 0;
	/* Passing over a span from which damage took records is a hole too. */
	h->now.known_holes += passed != h->passed;
	h->now.is_in_damage = record->damage & PREC_DAMAGE_INSIDE;
	h->passed = passed;
	/* An export has a LOST record of nothing, from no ring, to warn perf of damage. */
	if (record->event < 0 || record->restated || type >= PREC_RECORD_USER_START ||
	    (type == PERF_RECORD_LOST && !record->sideband.lost))
		return 0;
	return follow_ring(h, ctx, record, err);
}

static int compare_edges(const void *left, const void *right)
{
	const struct hole_edge *a = left, *b = right;

	return (a->after > b->after) - (a->after < b->after);
}

int holes_end(struct record_holes *h, const struct detail_context *ctx, struct prec_error *err)
{
	const struct ring_history *ring;

	for (size_t position = 0; (ring = state_next(&h->rings, &position));)
		if (ring->holes_before != (ctx->recording->last_damage & PREC_DAMAGE_BEFORE) &&
		    add_hole(h, ring->last, ring->last, err))
			return -1;
	if (h->edge_count)
		qsort(h->edges, h->edge_count, sizeof(*h->edges), compare_edges);
	for (size_t i = 1; i < h->edge_count; i++)
		h->edges[i].dropping += h->edges[i - 1].dropping;
	return 0;
}

void holes_deinit(struct record_holes *h)
{
	states_free(&h->rings);
	free(h->edges);
}

static size_t edges_before(const struct record_holes *h, struct record_moment moment)
{
	size_t low = 0, high = h->edge_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (h->edges[middle].after < moment.number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool holes_may_pair(const struct record_holes *h, struct record_moment from,
		    struct record_moment to)
{
	return from.known_holes == to.known_holes && edges_before(h, from) == edges_before(h, to);
}

bool holes_cover(const struct record_holes *h, struct record_moment at)
{
	size_t passed = edges_before(h, at);

	return at.is_in_damage || (passed && h->edges[passed - 1].dropping);
}
