/*
 * A ring tells of a loss only with the next record that fits, which can be long after, and the
 * kernel stamps the LOST record later than that survivor. By then the wrong partners have met. So
 * the stretches in which each ring dropped records are found first.
 */
#include "converter/details/pairs/holes.h"

#include <stdlib.h>

struct ring_history {
	uint64_t after_last, after_previous; /* 1 + the numbers of its last two records, or 0. */
	int32_t last_tid;
	int last_event;
	size_t spans_missing; /* Before its last record. */
};

struct preview {
	struct holes *holes;
	const struct prec_events *events;
	struct prec_map rings;
	uint64_t records;
	uint64_t wrapped_ns; /* An overwritten ring that begins later has lost nothing. */
};

/* The records from number @first to before @end came while a ring was dropping others. */
static int add_stretch(struct holes *h, uint64_t first, uint64_t end, struct prec_error *err)
{
	if (!prec_grow(h->edges, h->edge_capacity, h->edge_count + 2))
		return prec_fail_memory(err);
	h->edges[h->edge_count++] = (struct ring_edge){ first, true };
	h->edges[h->edge_count++] = (struct ring_edge){ end, false };
	return 0;
}

static int add_edge(struct holes *h, uint64_t record, struct prec_error *err)
{
	return add_stretch(h, record, record, err);
}

/* For the LOST record of this @number. The ring's last may be the survivor that it came with. */
static int add_loss(struct holes *h, const struct ring_history *ring,
		    const struct prec_record *lost, uint64_t number, struct prec_error *err)
{
	if (ring->after_last && ring->last_event == lost->event &&
	    ring->last_tid == lost->sample.tid)
		return add_stretch(h, ring->after_previous, ring->after_last - 1, err);
	return add_stretch(h, ring->after_last, number, err);
}

static int preview_record(void *context, const struct prec_record *record, struct prec_error *err)
{
	struct preview *p = context;
	uint64_t number = p->records++;

	if (record->event < 0 || record->restated || record->type >= PREC_RECORD_USER_START)
		return 0;
	const struct prec_event *event = &p->events->items[record->event];
	struct value cpu = detail_cpu(record);
	/* rec's own event has a ring to itself on each CPU. */
	uint64_t key = (cpu.type == VALUE_NULL ? 0 : (uint64_t)cpu.integer + 1) << 2 |
		       event->attr.write_backward << 1 | !!(event->flags & PREC_EVENT_TRACKER);
	struct ring_history *ring = state_get(&p->rings, key, sizeof(*ring), err);
	int result = 0;

	if (!ring)
		return -1;
	if (record->type == PERF_RECORD_LOST && record->sideband.lost)
		result = add_loss(p->holes, ring, record, number, err);
	else if (event->attr.write_backward && !ring->after_last && record->time <= p->wrapped_ns)
		result = add_stretch(p->holes, 0, number, err);
	if (result)
		return -1;
	/* A missing block has taken a piece out of each ring, or nothing. */
	if (record->spans_missing != ring->spans_missing &&
	    (add_edge(p->holes, ring->after_last, err) || add_edge(p->holes, number, err)))
		return -1;
	*ring = (struct ring_history){ number + 1, ring->after_last, record->sample.tid,
				       record->event, record->spans_missing };
	return 0;
}

static int compare_edges(const void *left, const void *right)
{
	const struct ring_edge *a = left, *b = right;

	return (a->record > b->record) - (a->record < b->record);
}

int holes_begin(struct holes *h, const struct detail_context *ctx, struct prec_error *err)
{
	struct preview preview = { .holes = h, .events = ctx->events };
	const struct ring_history *ring;

	if (!h->matter)
		return 0;
	if (!prec_definitions_number(ctx->defs, PREC_FACT_WRAPPED_NS, &preview.wrapped_ns))
		preview.wrapped_ns = UINT64_MAX;
	int result = prec_reader_preview(ctx->conversion->reader, preview_record, &preview, err);

	for (size_t position = 0; !result && (ring = state_next(&preview.rings, &position));)
		if (ring->spans_missing != ctx->conversion->recording->missing_count)
			result = add_edge(h, ring->after_last, err);
	states_free(&preview.rings);
	if (h->edge_count)
		qsort(h->edges, h->edge_count, sizeof(*h->edges), compare_edges);
	return result;
}

/* Whether damage took records from around @time. Passing over such a span is a hole too. */
static bool is_in_damage(struct holes *h, struct detail_context *ctx, uint64_t time)
{
	const struct prec_recording *recording = ctx->conversion->recording;

	for (; h->next_missing < recording->missing_count; h->next_missing++, ctx->holes++)
		if (time <= recording->missing[h->next_missing].to)
			return time >= recording->missing[h->next_missing].from;
	return false;
}

void holes_step(struct holes *h, struct detail_context *ctx, const struct prec_record *record)
{
	for (; h->next_edge < h->edge_count && h->edges[h->next_edge].record == h->records;
	     h->next_edge++) {
		h->rings_dropping += h->edges[h->next_edge].begins ? 1 : -1;
		ctx->holes++;
	}
	h->records++;
	ctx->is_patchy = is_in_damage(h, ctx, record->time) || h->rings_dropping;
	ctx->holes += h->is_paused;
}

void holes_pause(struct holes *h, struct detail_context *ctx, const struct prec_record *record)
{
	bool pauses = record->type == PREC_RECORD_PAUSE;
	bool only_some = record->sideband.flags & PREC_PAUSE_SOME;
	uint64_t start_ns = 0;

	/* With only some events off, records go on coming, and those may still be partners. */
	ctx->holes += only_some;
	h->is_paused = pauses && (h->is_paused || !only_some);
	/* An earlier one is repeated from the previous file. */
	prec_definitions_number(ctx->defs, PREC_FACT_START_NS, &start_ns);
	h->pauses += pauses && record->time >= start_ns;
}

int holes_end(const struct holes *h, struct detail_context *ctx, struct prec_error *err)
{
	if (!h->pauses)
		return 0;
	return conversion_problem(ctx->conversion, err, PROBLEM_NOTE, PREC_KIND(paused), NULL,
				  h->pauses,
				  "events were turned off with --control, and nothing is known of "
				  "that time");
}

void holes_deinit(struct holes *h)
{
	free(h->edges);
}
