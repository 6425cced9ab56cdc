/* Hands each record to the handlers that ask for it, and counts those that none does. */
#include "converter/details/details.h"

#include <stdlib.h>

#include "converter/details/counters/counters.h"
#include "converter/details/fields/fields.h"
#include "converter/details/pairs/held.h"
#include "converter/details/pairs/pairs.h"
#include "converter/details/pairs/sight.h"
#include "converter/details/sideband/sideband.h"
#include "converter/details/spans/spans.h"
#include "converter/details/tracepoints/tracepoints.h"

enum {
	LOSSES = 0,
};

/* They are called in this order, which is also that of their problems. */
static const struct detail_handler *const handlers[] = {
	[LOSSES] = &losses_handler, &tracepoints_handler,   &spans_handler,
	&off_cpu_handler,	    &wakeups_handler,	    &syscalls_handler,
	&sideband_handler,	    &sample_counts_handler, &counts_handler,
	&branches_handler,	    &memory_handler,	    &registers_handler,
	&rare_fields_handler,	    &parallelism_handler,   &locks_handler,
	&arguments_handler,	    &trace_losses_handler,  &spe_records_handler,
};

struct details {
	struct detail_context ctx;
	struct record_holes holes;
	struct held_pairs held;
	void *states[PREC_COUNT_OF(handlers)];
	struct prec_map unused; /* How many records of each type. */
	uint64_t takers[];	/* For each event, a bit for each handler that gets its samples. */
};

static int begin_handler(struct details *d, size_t index, struct prec_error *err)
{
	const struct detail_handler *handler = handlers[index];
	const struct prec_events *events = d->ctx.events;

	if (handler->state_size) {
		d->states[index] =
			calloc(1, handler->state_size + events->count * handler->event_size);
		if (!d->states[index])
			return prec_fail_memory(err);
	}
	if (handler->begin && handler->begin(d->states[index], &d->ctx, err))
		return -1;
	for (size_t i = 0; i < events->count; i++) {
		const struct prec_event *event = &events->items[i];

		if ((event->attr.sample_type & handler->fields && !prec_event_has_hits(event)) ||
		    (handler->takes_event && handler->takes_event(events, event)) ||
		    (handler->takes_all && handler->takes_all(d->states[index])))
			d->takers[i] |= 1ull << index;
	}
	return 0;
}

int details_begin(struct conversion *conversion, struct details **ret, struct prec_error *err)
{
	size_t event_count = conversion->recording->defs.events.count;
	struct details *d = calloc(1, sizeof(*d) + event_count * sizeof(*d->takers));

	if (!d)
		return prec_fail_memory(err);
	int result = detail_context_init(&d->ctx, conversion, err);

	d->ctx.holes = &d->holes;
	d->ctx.held = &d->held;
	for (size_t i = 0; i < PREC_COUNT_OF(handlers) && !result; i++)
		result = begin_handler(d, i, err);
	if (result)
		details_destroy(d);
	else
		*ret = d;
	return result;
}

bool details_ignore(const struct details *d, size_t event)
{
	return !d->holes.matter && !d->takers[event];
}

int details_sample(struct details *d, const struct prec_record *record,
		   const struct sample_keys *keys, struct prec_error *err)
{
	/* A decoded sample came through no ring. */
	if (d->holes.matter && !prec_events_is_decoded(d->ctx.events, (size_t)record->event) &&
	    holes_step(&d->holes, &d->ctx, record, err))
		return -1;
	for (uint64_t takers = d->takers[record->event]; takers; takers &= takers - 1) {
		int i = __builtin_ctzll(takers);

		if (handlers[i]->sample(d->states[i], &d->ctx, record, keys, err))
			return -1;
	}
	return 0;
}

int64_t details_span_id(const struct details *d)
{
	return d->ctx.span_id;
}

/* Whether the machine, the stacks, the holes or the traces use records of this type. */
static bool is_used_elsewhere(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
	       type == PREC_RECORD_CALLCHAIN_DEFERRED || type == PREC_RECORD_GAP_BEGIN ||
	       type == PREC_RECORD_GAP_END || type == PREC_RECORD_RESUME ||
	       type == PERF_RECORD_ITRACE_START;
}

int details_record(struct details *d, const struct prec_record *record, struct prec_error *err)
{
	bool is_used = is_used_elsewhere(record->type);

	if (holes_step(&d->holes, &d->ctx, record, err))
		return -1;
	for (size_t i = 0; i < PREC_COUNT_OF(handlers); i++) {
		for (const uint32_t *type = handlers[i]->types; *type; type++) {
			is_used |= *type == record->type;
			if (*type == record->type &&
			    handlers[i]->record(d->states[i], &d->ctx, record, err))
				return -1;
		}
	}
	if (is_used)
		return 0;
	uint64_t *count = prec_map_insert(&d->unused, record->type);

	if (!count)
		return prec_fail_memory(err);
	++*count;
	return 0;
}

double details_lost_time(const struct details *d, double interval_ns)
{
	return losses_time(d->states[LOSSES], interval_ns);
}

int details_end(struct details *d, struct prec_error *err)
{
	const struct prec_map_slot *slot;

	for (size_t i = 0; i < PREC_COUNT_OF(handlers); i++)
		if (handlers[i]->end && handlers[i]->end(d->states[i], &d->ctx, err))
			return -1;
	for (size_t position = 0; (slot = prec_map_next(&d->unused, &position));) {
		const char *name = prec_record_type_name(slot->key);

		if (DETAIL_PROBLEM(&d->ctx, err, PROBLEM_NOTE, unused_record, name, slot->value,
				   "%llu %s records are in no table; `recfile dump` shows them",
				   (unsigned long long)slot->value, name ? name : "unknown"))
			return -1;
	}
	if (holes_end(&d->holes, &d->ctx, err) || held_write(&d->ctx, err))
		return -1;
	return sight_note_doubts(&d->ctx, err);
}

void details_destroy(struct details *d)
{
	if (!d)
		return;
	for (size_t i = 0; i < PREC_COUNT_OF(handlers); i++) {
		if (d->states[i] && handlers[i]->deinit)
			handlers[i]->deinit(d->states[i]);
		free(d->states[i]);
	}
	held_free(&d->held);
	holes_deinit(&d->holes);
	prec_map_free(&d->unused);
	free(d->ctx.traits);
	free(d);
}
