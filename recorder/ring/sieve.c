#include "recorder/ring/sieve.h"

#include <stdlib.h>
#include <unistd.h>

#include "libformat/record/record.h"

/* A command joins the family with its exec; threads that were attached to are in it already. */
static int start_family(struct sieve *sieve, struct prec_error *err)
{
	const struct counters *counters = sieve->counters;

	if (!sieve->follows_family || options_target_is_command(counters->plan->options))
		return 0;
	for (size_t i = 0; i < counters->count; i++) {
		pid_t tid = counters->items[i].tid;

		if (tid > 0 && family_add(&sieve->family, tid, 0, err))
			return -1;
	}
	return 0;
}

int sieve_start(struct sieve *sieve, struct counters *counters, const struct prec_events *events,
		struct prec_error *err)
{
	const struct event_list *list = &counters->plan->events;

	sieve->counters = counters;
	sieve->events = events;
	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->items[i];

		sieve->follows_family |= event->sifted;
		if (event->excludes_recorder)
			sieve->own_pid = getpid();
		if (!event->wishes.max_events || sieve->samples)
			continue;
		sieve->samples = calloc(list->count, sizeof(*sieve->samples));
		if (!sieve->samples)
			return prec_fail_memory(err);
	}
	return start_family(sieve, err);
}

void sieve_deinit(struct sieve *sieve)
{
	doubles_deinit(&sieve->doubles);
	family_deinit(&sieve->family);
	free(sieve->samples);
	sieve->samples = NULL;
}

static bool is_outsider(const struct sieve *sieve, const struct prec_record *record)
{
	if (record->type != PERF_RECORD_SAMPLE)
		return false;
	const struct event *event = &sieve->counters->plan->events.items[record->event];

	return (event->sifted && !family_has(&sieve->family, &record->sample)) ||
	       (event->excludes_recorder && (uint32_t)record->sample.pid == sieve->own_pid);
}

static bool is_past_limit(struct sieve *sieve, const struct prec_record *record)
{
	if (!sieve->samples || record->type != PERF_RECORD_SAMPLE)
		return false;
	uint64_t limit = sieve->counters->plan->events.items[record->event].wishes.max_events;
	uint64_t number = ++sieve->samples[record->event];

	if (number == limit)
		counters_stop_event(sieve->counters, record->event);
	return limit && number > limit;
}

/* Returns 1 to drop the record, 0 to keep it, and -1 after a failure. */
static int judge(struct sieve *sieve, const struct prec_record *record, struct prec_error *err)
{
	int is_double = sieve->has_latecomers
				? doubles_judge(&sieve->doubles, sieve->events, record, err)
				: 0;

	if (is_double)
		return is_double;
	if (is_outsider(sieve, record) || is_past_limit(sieve, record))
		return 1;
	return sieve->follows_family ? family_follow(&sieve->family, record, err) : 0;
}

int sieve_apply(struct sieve *sieve, uint8_t *records, size_t *size, struct prec_error *err)
{
	struct prec_record record;
	size_t kept = 0;

	for (size_t at = 0; at < *size; at += record.bytes.size) {
		bool is_parsed =
			prec_record_parse(sieve->events, records + at, &record) == PREC_PARSED;
		int drop = is_parsed ? judge(sieve, &record, err) : 0;

		if (drop < 0)
			return -1;
		if (drop)
			continue;
		memmove(records + kept, records + at, record.bytes.size);
		kept += record.bytes.size;
	}
	*size = kept;
	return 0;
}

void sieve_end_round(struct sieve *sieve)
{
	doubles_end_round(&sieve->doubles);
	family_end_round(&sieve->family);
}
