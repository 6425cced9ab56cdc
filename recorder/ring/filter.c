#include "recorder/ring/filter.h"

#include <stdlib.h>
#include <unistd.h>

#include "libformat/record/record.h"

/* A command counts from its exec on; threads that were attached to count from the start. */
static int start_descendants(struct record_filter *filter, struct prec_error *err)
{
	const struct counters *counters = filter->counters;

	if (!filter->follows_descendants || options_target_is_command(counters->plan->options))
		return 0;
	for (size_t i = 0; i < counters->count; i++) {
		pid_t tid = counters->items[i].tid;

		if (tid > 0 && descendants_add(&filter->descendants, tid, 0, err))
			return -1;
	}
	return 0;
}

int filter_start(struct record_filter *filter, struct counters *counters,
		 const struct prec_events *events, struct prec_error *err)
{
	const struct event_list *list = &counters->plan->events;

	filter->counters = counters;
	filter->events = events;
	lookouts_init(&filter->lookouts, list);
	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->items[i];

		filter->follows_descendants |= event->target_only;
		if (event->excludes_recorder)
			filter->own_pid = getpid();
		if (!event->overrides.max_events || filter->samples)
			continue;
		filter->samples = calloc(list->count, sizeof(*filter->samples));
		if (!filter->samples)
			return prec_fail_memory(err);
	}
	return start_descendants(filter, err);
}

void filter_deinit(struct record_filter *filter)
{
	duplicates_deinit(&filter->duplicates);
	descendants_deinit(&filter->descendants);
	prec_buf_free(&filter->lookouts.made);
	free(filter->samples);
	filter->samples = NULL;
}

static bool is_of_other_task(const struct record_filter *filter, const struct prec_record *record)
{
	if (record->type != PERF_RECORD_SAMPLE)
		return false;
	const struct event *event = &filter->counters->plan->events.items[record->event];

	return (event->target_only && !descendants_has(&filter->descendants, &record->sample)) ||
	       (event->excludes_recorder && (uint32_t)record->sample.pid == filter->own_pid);
}

static bool is_past_limit(struct record_filter *filter, const struct prec_record *record)
{
	if (!filter->samples || record->type != PERF_RECORD_SAMPLE)
		return false;
	uint64_t limit = filter->counters->plan->events.items[record->event].overrides.max_events;
	uint64_t number = ++filter->samples[record->event];

	if (number == limit)
		counters_stop_event(filter->counters, record->event);
	return limit && number > limit;
}

/* Returns 1 to drop the record, 0 to keep it, and -1 after a failure. */
static int should_drop(struct record_filter *filter, const struct prec_record *record,
		       struct prec_error *err)
{
	struct counters *counters = filter->counters;
	int is_duplicate = filter->has_late_threads ? duplicates_check(&filter->duplicates,
								       filter->events, record, err)
						    : 0;

	if (is_duplicate)
		return is_duplicate;
	if (is_of_other_task(filter, record) || is_past_limit(filter, record))
		return 1;
	if (counters->anchors.follows_forks &&
	    anchors_follow(&counters->anchors, counters->plan, record, err))
		return -1;
	return filter->follows_descendants ? descendants_follow(&filter->descendants, record, err)
					   : 0;
}

int filter_apply(struct record_filter *filter, uint8_t *records, size_t *size,
		 struct prec_error *err)
{
	struct prec_record record;
	size_t kept = 0;

	for (size_t at = 0; at < *size; at += record.bytes.size) {
		bool is_parsed =
			prec_record_parse(filter->events, records + at, &record) == PREC_PARSED;
		int drop = is_parsed ? should_drop(filter, &record, err) : 0;

		if (drop < 0)
			return -1;
		if (drop)
			continue;
		struct prec_bytes bytes = record.bytes;

		if (is_parsed && lookouts_rewrite(&filter->lookouts, &record, &bytes, err))
			return -1;
		memmove(records + kept, bytes.data, bytes.size);
		kept += bytes.size;
	}
	*size = kept;
	return 0;
}

void filter_end_round(struct record_filter *filter, bool samples_wait)
{
	duplicates_end_round(&filter->duplicates);
	if (!samples_wait)
		descendants_end_round(&filter->descendants);
}
