/*
 * `perf stat record`. Its readings are running totals whose time comes after them, at the end of
 * their round. Each becomes a PREC_RECORD_COUNT of what was counted since the reading before.
 */
#include "libformat/perfdata/survey.h"
#include "libformat/record/sideband.h"

#include <stdlib.h>

enum {
	CPUS_LIST = 0,
	CPUS_MASK = 1,
	CPUS_RANGE = 2,
	ANY_CPU_IN_LIST = 0xffff,
	THREAD_ENTRY_WORDS = 3,
	/* Readings of one round, and CPUs over all events' lists. */
	MAX_READINGS = 4 << 20,
	MAX_EVENT_CPUS = 16 << 20,
	/* Half of the shortest interval. */
	LAST_LOOK_NS = 500000,
};

struct prec_pd_totals {
	uint64_t value, enabled, running;
};

struct prec_pd_reading {
	uint32_t event, cpu, thread; /* Together, the counter. */
	struct prec_pd_totals totals;
};

static bool add_cpu(struct prec_pd_cpus *cpus, int32_t cpu)
{
	if (!prec_grow(cpus->items, cpus->capacity, cpus->count + 1))
		return false;
	cpus->items[cpus->count++] = cpu;
	return true;
}

static bool read_list(struct prec_cursor *c, struct prec_pd_cpus *cpus)
{
	for (uint16_t left = prec_cursor_u16(c); left; left--) {
		uint16_t cpu = prec_cursor_u16(c);

		if (c->failed)
			break;
		if (!add_cpu(cpus, cpu == ANY_CPU_IN_LIST ? -1 : cpu))
			return false;
	}
	return true;
}

static bool read_mask(struct prec_cursor *c, struct prec_pd_cpus *cpus)
{
	size_t words = prec_cursor_u16(c), width = prec_cursor_u16(c);

	c->failed |= (width != 4 && width != 8) || words * width * 8 > PREC_PD_MAX_CPUS;
	if (width == 8)
		prec_cursor_take(c, 4);
	for (size_t i = 0; i < words && !c->failed; i++) {
		for (uint64_t bits = prec_cursor_uint(c, width); bits; bits &= bits - 1) {
			if (!add_cpu(cpus, i * width * 8 + __builtin_ctzll(bits)))
				return false;
		}
	}
	return true;
}

static bool read_range(struct prec_cursor *c, struct prec_pd_cpus *cpus)
{
	bool any = prec_cursor_u8(c);

	prec_cursor_take(c, 1);
	int32_t first = prec_cursor_u16(c), last = prec_cursor_u16(c);

	if (any && !add_cpu(cpus, -1))
		return false;
	for (int32_t cpu = first; cpu <= last && !c->failed; cpu++) {
		if (!add_cpu(cpus, cpu))
			return false;
	}
	return true;
}

/* Only the first list counts, so that a few bytes of range cannot be made to cost time again. */
static int read_cpus(struct prec_pd_survey *s, struct prec_cursor *c, struct prec_pd_cpus *cpus)
{
	bool done = true;

	if (cpus->count)
		return 0;
	switch (prec_cursor_u16(c)) {
	case CPUS_LIST:
		done = read_list(c, cpus);
		break;
	case CPUS_MASK:
		done = read_mask(c, cpus);
		break;
	case CPUS_RANGE:
		done = read_range(c, cpus);
		break;
	default:
		c->failed = true;
	}
	s->stat.listed_cpus += cpus->count;
	if (s->stat.listed_cpus > MAX_EVENT_CPUS)
		return prec_fail(s->err, PREC_ERROR_LIMIT,
				 "the events' lists of CPUs pass the limit of %d entries",
				 MAX_EVENT_CPUS);
	return done ? 0 : prec_fail_memory(s->err);
}

int prec_pd_stat_cpus(struct prec_pd_survey *s, struct prec_cursor *c)
{
	return read_cpus(s, c, &s->stat.cpus);
}

int prec_pd_stat_event_cpus(struct prec_pd_survey *s, size_t event, struct prec_cursor *c)
{
	struct prec_pd_stat *stat = &s->stat;

	if (!prec_grow(stat->event_cpus, stat->event_cpus_capacity, event + 1))
		return prec_fail_memory(s->err);
	while (stat->event_cpus_count <= event)
		stat->event_cpus[stat->event_cpus_count++] = (struct prec_pd_cpus){ 0 };
	return read_cpus(s, c, &stat->event_cpus[event]);
}

int prec_pd_stat_threads(struct prec_pd_survey *s, struct prec_cursor *c)
{
	struct prec_pd_stat *stat = &s->stat;
	uint64_t count = prec_cursor_u64(c);
	size_t room = prec_cursor_left(c) / (8 * THREAD_ENTRY_WORDS);
	/* With thousands of threads the record's size overflows, and the list is short. */
	struct prec_words entries =
		prec_cursor_words(c, count < room ? count : room, THREAD_ENTRY_WORDS);

	stat->tid_count = 0;
	if (!prec_grow(stat->tids, stat->tid_capacity, entries.count / THREAD_ENTRY_WORDS))
		return prec_fail_memory(s->err);
	for (size_t i = 0; i < entries.count; i += THREAD_ENTRY_WORDS)
		stat->tids[stat->tid_count++] = (int32_t)prec_word(entries, i);
	return 0;
}

static const struct prec_pd_cpus *cpus_of(const struct prec_pd_stat *stat, uint32_t event)
{
	if (event < stat->event_cpus_count && stat->event_cpus[event].count)
		return &stat->event_cpus[event];
	return &stat->cpus;
}

static int compare_cpus(const void *a, const void *b)
{
	int32_t left = *(const int32_t *)a, right = *(const int32_t *)b;

	return (left > right) - (left < right);
}

/*
 * What recent perf measures by itself has id 0. Such events are read in their order, each on all
 * its CPUs and threads.
 */
static bool find_tool(struct prec_pd_survey *s, struct prec_pd_reading *reading)
{
	const struct prec_pd_reading *last =
		s->stat.last_tool < s->stat.round_count ? &s->stat.round[s->stat.last_tool] : NULL;

	if (last && !prec_pd_is_tool(&s->events->items[last->event].attr))
		last = NULL;
	bool goes_on = last && ((int32_t)reading->cpu > (int32_t)last->cpu ||
				(reading->cpu == last->cpu && reading->thread > last->thread));

	reading->event = last ? last->event + !goes_on : 0;
	while (reading->event < s->events->count &&
	       !prec_pd_is_tool(&s->events->items[reading->event].attr))
		reading->event++;
	if (reading->event == s->events->count)
		return false;
	s->stat.last_tool = s->stat.round_count;
	return true;
}

int prec_pd_stat_reading(struct prec_pd_survey *s, struct prec_cursor *c)
{
	struct prec_pd_stat *stat = &s->stat;
	uint64_t number = prec_cursor_u64(c);
	const struct prec_id *id = prec_events_find_id(s->events, number);
	struct prec_pd_reading reading = { .event = id ? id->event : 0 };

	reading.cpu = prec_cursor_u32(c);
	reading.thread = prec_cursor_u32(c);
	reading.totals.value = prec_cursor_u64(c);
	reading.totals.enabled = prec_cursor_u64(c);
	reading.totals.running = prec_cursor_u64(c);
	c->failed |= !id && (number || !find_tool(s, &reading));
	if (c->failed)
		return 0;
	if (stat->round_count == MAX_READINGS || stat->counters.count > MAX_READINGS)
		return prec_fail(s->err, PREC_ERROR_LIMIT, "the counters pass the limit of %d",
				 MAX_READINGS);
	if (!prec_grow(stat->round, stat->round_capacity, stat->round_count + 1))
		return prec_fail_memory(s->err);
	stat->round[stat->round_count++] = reading;

	/*
	 * Some versions store a CPU's number, and others its place in the event's list. Where that
	 * matters, one of the places is not a number in the list.
	 */
	const struct prec_pd_cpus *cpus = cpus_of(stat, reading.event);
	int32_t cpu = (int32_t)reading.cpu;

	if (cpus->count && !bsearch(&cpu, cpus->items, cpus->count, sizeof(cpu), compare_cpus))
		stat->cpus_are_indexes = true;
	return 0;
}

static int32_t cpu_of(const struct prec_pd_stat *stat, const struct prec_pd_reading *reading)
{
	const struct prec_pd_cpus *cpus = cpus_of(stat, reading->event);

	if (!stat->cpus_are_indexes)
		return (int32_t)reading->cpu;
	return reading->cpu < cpus->count ? cpus->items[reading->cpu] : -1;
}

/* The counter's totals at its last reading, or zeros. NULL if memory ran out. */
static struct prec_pd_totals *previous_totals(struct prec_pd_stat *stat,
					      const struct prec_pd_reading *reading)
{
	uint32_t key[] = { reading->event, reading->cpu, reading->thread };
	size_t known = stat->counters.count;

	if (!prec_grow(stat->previous, stat->previous_capacity, known + 1))
		return NULL;
	stat->previous[known] = (struct prec_pd_totals){ 0 };
	int64_t number = prec_intern_add(&stat->counters, key, sizeof(key));

	return number < 0 ? NULL : &stat->previous[number];
}

/*
 * False if the reading is to be left out. perf has `duration_time` once for each metric. It reads 0
 * from these events where it follows a command, and their times count its readings.
 */
static bool mend_tool(const struct prec_pd_survey *s, const struct prec_pd_reading *reading,
		      struct prec_pd_totals *totals)
{
	const struct prec_attr *attr = &s->events->items[reading->event].attr;

	for (const struct prec_event *e = s->events->items; &e->attr != attr; e++)
		if (e->attr.type == attr->type && e->attr.config == attr->config)
			return false;
	if (attr->type == PREC_PD_TYPE_TOOL && attr->config == PREC_PD_TOOL_DURATION)
		totals->value = totals->value || reading->thread ? totals->value : s->stat.time;
	totals->enabled = totals->running = s->stat.time;
	return totals->value;
}

static int emit(struct prec_pd_survey *s, const struct prec_pd_reading *reading, bool only_news)
{
	struct prec_pd_stat *stat = &s->stat;
	struct prec_pd_totals *previous = previous_totals(stat, reading);
	struct prec_pd_totals now = reading->totals;

	if (!previous)
		return prec_fail_memory(s->err);
	if (prec_pd_is_tool(&s->events->items[reading->event].attr) && !mend_tool(s, reading, &now))
		return 0;
	if (only_news && now.value == previous->value)
		return 0;
	/* A total that falls has been reset, or is a level. */
	if (now.value < previous->value || now.enabled < previous->enabled ||
	    now.running < previous->running)
		*previous = (struct prec_pd_totals){ 0 };
	struct prec_sideband count = {
		.event = reading->event,
		.cpu = cpu_of(stat, reading),
		.pid = -1,
		.tid = reading->thread < stat->tid_count ? stat->tids[reading->thread] : -1,
		.time = stat->time,
		.value = now.value - previous->value,
		.enabled = now.enabled - previous->enabled,
		.running = now.running - previous->running,
	};

	*previous = now;
	prec_sideband_write(PREC_RECORD_COUNT, 0, &count, NULL, NULL, &s->rewritten);
	return prec_pd_keep_rewritten(s);
}

static int emit_round(struct prec_pd_survey *s, bool only_news)
{
	for (size_t i = 0; i < s->stat.round_count; i++) {
		if (emit(s, &s->stat.round[i], only_news))
			return -1;
	}
	s->stat.round_count = s->stat.last_tool = 0;
	return 0;
}

int prec_pd_stat_round(struct prec_pd_survey *s, struct prec_cursor *c)
{
	prec_cursor_take(c, 8); /* An interval, or the final one. */
	uint64_t time = prec_cursor_u64(c);

	if (c->failed)
		return 0;
	s->stat.time = time;
	return emit_round(s, false);
}

/* Whether the readings that have no time add far less than a round's worth to any counter. */
static bool is_last_look(struct prec_pd_stat *stat)
{
	for (size_t i = 0; i < stat->round_count; i++) {
		const struct prec_pd_totals *previous = previous_totals(stat, &stat->round[i]);

		if (!previous || stat->round[i].totals.enabled > previous->enabled + LAST_LOOK_NS)
			return false;
	}
	return true;
}

/*
 * With -I, perf reads everything once more after the last round. In a file that is cut, and perhaps
 * in a stream, such readings are those of a round whose time is missing.
 */
int prec_pd_stat_finish(struct prec_pd_survey *s)
{
	if (s->stat.counters.count &&
	    (s->recording->status != PREC_COMPLETE || (s->is_pipe && !is_last_look(&s->stat))))
		s->stat.round_count = 0;
	if (emit_round(s, s->stat.counters.count > 0) || prec_pd_end_chunk(s))
		return -1;
	if (!s->stat.time)
		return 0;
	/* The rounds' times count from the start. */
	if (prec_pd_number_fact(s, PREC_FACT_START_NS, 0))
		return -1;
	return prec_pd_number_fact(s, PREC_FACT_END_NS, s->stat.time);
}

void prec_pd_stat_free(struct prec_pd_stat *stat)
{
	for (size_t i = 0; i < stat->event_cpus_count; i++)
		free(stat->event_cpus[i].items);
	free(stat->event_cpus);
	free(stat->cpus.items);
	free(stat->tids);
	free(stat->round);
	free(stat->previous);
	prec_intern_free(&stat->counters);
}
