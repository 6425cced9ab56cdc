/*
 * From readings to counts. With --stat each counter gets a record of its own for each interval,
 * since an estimate is only right if each is scaled before they are summed. The table sums them.
 */
#include "recorder/stat/stat.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

#include "recorder/open/read.h"
#include "recorder/stat/means.h"
#include "recorder/system/clock.h"
#include "recorder/system/pseudofs.h"

struct stat_collector {
	struct counters *counters;
	const struct event_plan *plan;
	count_sink *sink;
	void *context;
	FILE *out;
	uint64_t start_ns, last_ns;
	size_t intervals;

	/* For each counter: its latest reading, the one before, and its row. */
	struct counter_reading *current, *previous;
	size_t *row_of;
	size_t count;
	struct prec_map stopwatches; /* By thread and CPU: the number of that counter. */

	struct stat_row *rows; /* By event, and then by place. */
	size_t row_count;
	struct stat_means means;
};

/* The CPU that stands for a core is the first of its threads. */
static int place_of(const struct stat_collector *collector, const struct counter *counter)
{
	const struct rec_options *options = collector->plan->options;

	if (options->per_thread)
		return counter->tid;
	if (!options->no_aggregation)
		return -1;
	if (collector->plan->events.items[counter->event].overrides.percore)
		return cpu_topology(options->sysfs, counter->cpu, "thread_siblings_list",
				    counter->cpu.number);
	return counter->cpu.number;
}

static void label_row(const struct stat_collector *collector, struct stat_row *row)
{
	char comm[SYSFS_TEXT_BYTES];

	if (row->place < 0)
		return;
	if (!collector->plan->options->per_thread) {
		snprintf(row->label, sizeof(row->label), "CPU%d", row->place);
		return;
	}
	/* A thread that has gone keeps the name that it had. */
	if (!pseudofs_read(comm, sizeof(comm), AT_FDCWD, "/proc/%d/comm", row->place)) {
		if (!*row->label)
			snprintf(row->label, sizeof(row->label), "%d", row->place);
		return;
	}
	for (char *at = comm; *at; at++) {
		if (!isprint((unsigned char)*at))
			*at = '?';
	}
	snprintf(row->label, sizeof(row->label), "%.15s-%d", comm, row->place);
}

static int compare_rows(const void *left, const void *right)
{
	const struct stat_row *a = left, *b = right;

	if (a->event != b->event)
		return a->event < b->event ? -1 : 1;
	return (a->place > b->place) - (a->place < b->place);
}

/* A row for each event and place that has a counter, and one for each event that has none. */
static void make_rows(struct stat_collector *collector)
{
	const struct event_list *events = &collector->plan->events;
	const struct counter *counters = collector->counters->items;
	struct stat_row *rows = collector->rows;
	size_t count = 0;

	collector->row_count = 0;
	for (size_t i = 0; i < collector->count; i++)
		rows[count++] = (struct stat_row){ .event = counters[i].event,
						   .place = place_of(collector, &counters[i]) };
	for (size_t i = 0; i < events->count; i++) {
		if (events->items[i].tool || events->items[i].unsupported)
			rows[count++] = (struct stat_row){ .event = i, .place = -1 };
	}
	qsort(rows, count, sizeof(*rows), compare_rows);
	for (size_t i = 0; i < count; i++) {
		if (!collector->row_count ||
		    compare_rows(&rows[i], &rows[collector->row_count - 1]))
			rows[collector->row_count++] = rows[i];
	}
	for (size_t i = 0; i < collector->count; i++) {
		struct stat_row key = { .event = counters[i].event,
					.place = place_of(collector, &counters[i]) };

		collector->row_of[i] = (struct stat_row *)bsearch(&key, rows, collector->row_count,
								  sizeof(key), compare_rows) -
				       rows;
	}
	for (size_t i = 0; i < collector->row_count; i++)
		label_row(collector, &rows[i]);
}

static uint64_t place_key(pid_t tid, struct cpu cpu)
{
	return (uint64_t)tid << 32 | (uint32_t)cpu.number;
}

/* Make room for the counters that there are now. */
static int take_counters(struct stat_collector *collector, struct prec_error *err)
{
	const struct counters *counters = collector->counters;
	struct counter_reading *readings = calloc(2 * counters->count + 1, sizeof(*readings));

	if (readings && collector->count)
		memcpy(readings, collector->current, collector->count * sizeof(*readings));
	free(collector->current);
	free(collector->row_of);
	free(collector->rows);
	collector->current = readings;
	collector->row_of = calloc(counters->count + 1, sizeof(*collector->row_of));
	collector->rows =
		calloc(counters->count + counters->plan->events.count, sizeof(*collector->rows));
	collector->count = collector->row_count = 0;
	if (!readings || !collector->row_of || !collector->rows)
		return prec_fail_memory(err);
	collector->previous = readings + counters->count;
	collector->count = counters->count;
	make_rows(collector);
	for (size_t i = 0; i < counters->count; i++) {
		const struct counter *counter = &counters->items[i];
		const struct event *event = counters_event(counters, i);

		if (!event_is_helper(event) || event->lookout || counter->tid < 0)
			continue;
		uint64_t *number = prec_map_insert(&collector->stopwatches,
						   place_key(counter->tid, counter->cpu));

		if (!number)
			return prec_fail_memory(err);
		*number = i;
	}
	return 0;
}

int stat_create(struct counters *counters, uint64_t start_ns, FILE *table, count_sink *sink,
		void *context, struct stat_collector **ret, struct prec_error *err)
{
	struct stat_collector *collector = malloc(sizeof(*collector));

	if (!collector)
		return prec_fail_memory(err);
	*collector = (struct stat_collector){ .counters = counters,
					      .plan = counters->plan,
					      .sink = sink,
					      .context = context,
					      .out = table,
					      .start_ns = start_ns,
					      .last_ns = start_ns };
	if (take_counters(collector, err)) {
		stat_destroy(collector);
		return -1;
	}
	*ret = collector;
	return 0;
}

void stat_start_at(struct stat_collector *collector, uint64_t start_ns)
{
	collector->start_ns = collector->last_ns = start_ns;
}

int stat_start_again(struct stat_collector *collector, struct prec_error *err)
{
	if (collector->count != collector->counters->count && take_counters(collector, err))
		return -1;
	return counters_read(collector->counters, collector->current, err);
}

void stat_print_means(struct stat_collector *collector)
{
	struct stat_table table = { .plan = collector->plan, .out = collector->out };

	if (say_is_quiet || !collector->means.runs)
		return;
	means_fill_table(&collector->means, &table);
	table_print_summary(&table, NULL);
}

void stat_destroy(struct stat_collector *collector)
{
	if (!collector)
		return;
	free(collector->current);
	free(collector->row_of);
	free(collector->rows);
	free(collector->means.rows);
	prec_map_free(&collector->stopwatches);
	free(collector);
}

static struct counter_reading since_last(const struct stat_collector *collector, size_t index)
{
	struct counter_reading now = collector->current[index], before = collector->previous[index];

	now.value -= counters_event(collector->counters, index)->snapshot ? 0 : before.value;
	now.running_ns -= before.running_ns;
	now.enabled_ns -= before.enabled_ns;
	return now;
}

/*
 * A task's counter that is tied to some CPUs is "enabled but not running" whenever the task is on
 * the others. That is not multiplexing, and nothing was missed that an estimate should make up. The
 * stopwatch never waits for a counter, and so tells the share of time that the task spent on each.
 */
static double share_in_reach(const struct stat_collector *collector, size_t index)
{
	const struct counter *counter = &collector->counters->items[index];
	const struct event *leader =
		&collector->plan->events.items[counters_event(collector->counters, index)->leader];
	bool is_anywhere = counter->cpu.number < 0;
	double share = 0;

	for (size_t i = 0; i < (is_anywhere ? leader->reach.count : 1); i++) {
		const uint64_t *number =
			prec_map_find(&collector->stopwatches,
				      place_key(counter->tid, is_anywhere ? leader->reach.cpus[i]
									  : counter->cpu));
		struct counter_reading watch = { 0 };

		if (number)
			watch = since_last(collector, *number);
		share += (double)watch.running_ns / (double)MAX(watch.enabled_ns, 1);
	}
	return share;
}

/* A stopwatch is not started and read at the same instant as the counter. */
static uint64_t without_skew(uint64_t enabled_ns, uint64_t running_ns)
{
	return enabled_ns < running_ns + MAX(enabled_ns / 100, MILLISECOND) ? running_ns
									    : enabled_ns;
}

static bool is_timed_by_stopwatch(const struct stat_collector *collector, size_t index)
{
	const struct counter *counter = &collector->counters->items[index];

	return counter->tid >= 0 && (counter->cpu.number >= 0 ||
				     counters_event(collector->counters, index)->one_core_type);
}

static struct counter_reading difference(const struct stat_collector *collector, size_t index,
					 uint64_t interval_ns)
{
	const struct event *event = counters_event(collector->counters, index);
	struct counter_reading now = since_last(collector, index);

	/* The sum of the others must not look whole. */
	if (now.has_lost_its_place)
		return (struct counter_reading){ .enabled_ns = interval_ns };
	if (event->snapshot || event_is_in_software(event)) {
		now.enabled_ns = now.running_ns;
	} else if (is_timed_by_stopwatch(collector, index)) {
		now.enabled_ns =
			(uint64_t)((double)now.enabled_ns * share_in_reach(collector, index));
		if (collector->plan->options->stat)
			now.enabled_ns = without_skew(now.enabled_ns, now.running_ns);
	}
	return now;
}

static void add_to_row(struct stat_row *row, const struct counter_reading *reading)
{
	row->value += reading->value;
	row->enabled_ns += reading->enabled_ns;
	row->running_ns += reading->running_ns;
	if (!reading->running_ns)
		return;
	row->counted = true;
	row->estimate += (double)reading->value *
			 ((double)reading->enabled_ns / (double)reading->running_ns);
}

static int store(const struct stat_collector *collector, size_t event, int cpu, pid_t tid,
		 const struct counter_reading *reading, struct prec_error *err)
{
	struct prec_sideband count = {
		.pid = -1,
		.tid = tid,
		.cpu = cpu,
		.time = collector->last_ns,
		.event = event,
		.flags = PREC_COUNT_IN_REACH |
			 (collector->plan->options->stat ? 0 : PREC_COUNT_SAMPLED),
		.value = reading->value,
		.enabled = reading->enabled_ns,
		.running = reading->running_ns,
	};

	return collector->sink(collector->context, &count, err);
}

static int store_counter(const struct stat_collector *collector, size_t index,
			 const struct counter_reading *reading, struct prec_error *err)
{
	const struct counter *counter = &collector->counters->items[index];

	/* The command's counter takes in all its threads and children, so it is no one thread's. */
	bool is_whole = options_target_is_command(collector->plan->options);

	return store(collector, counter->event, counter->cpu.number, is_whole ? -1 : counter->tid,
		     reading, err);
}

/* A command's CPU times are known only once it has ended. Until then they are not counted. */
static struct counter_reading read_tool(enum tool_event tool, uint64_t interval_ns,
					const struct rusage *usage)
{
	struct counter_reading reading = { .value = interval_ns,
					   .enabled_ns = interval_ns,
					   .running_ns = interval_ns };

	if (tool == TOOL_DURATION_TIME)
		return reading;
	if (tool == TOOL_NONE || !usage)
		return (struct counter_reading){ 0 };
	reading.value = timeval_ns(tool == TOOL_USER_TIME ? usage->ru_utime : usage->ru_stime);
	return reading;
}

/* Read every counter, and sum what is new into the rows. */
static int take_readings(struct stat_collector *collector, uint64_t now_ns, struct prec_error *err)
{
	uint64_t interval_ns = now_ns - collector->last_ns;

	if (collector->count != collector->counters->count && take_counters(collector, err))
		return -1;
	memcpy(collector->previous, collector->current,
	       collector->count * sizeof(*collector->current));
	if (counters_read(collector->counters, collector->current, err))
		return -1;
	collector->last_ns = now_ns;
	for (struct stat_row *row = collector->rows; row < collector->rows + collector->row_count;
	     row++) {
		row->value = row->enabled_ns = row->running_ns = 0;
		row->estimate = 0;
		row->counted = false;
	}
	for (size_t i = 0; i < collector->count; i++) {
		struct counter_reading reading = difference(collector, i, interval_ns);

		add_to_row(&collector->rows[collector->row_of[i]], &reading);
		if (collector->plan->options->stat &&
		    !counters_event(collector->counters, i)->is_stopwatch &&
		    store_counter(collector, i, &reading, err))
			return -1;
	}
	return 0;
}

static int count_interval(struct stat_collector *collector, uint64_t now_ns,
			  const struct rusage *usage, struct prec_error *err)
{
	const struct rec_options *options = collector->plan->options;
	struct stat_table table = { .plan = collector->plan,
				    .since_start_ns = now_ns - collector->start_ns,
				    .interval_ns = now_ns - collector->last_ns,
				    .out = collector->out };

	if (take_readings(collector, now_ns, err))
		return -1;
	for (struct stat_row *row = collector->rows; row < collector->rows + collector->row_count;
	     row++) {
		const struct event *event = &collector->plan->events.items[row->event];
		struct counter_reading reading = read_tool(event->tool, table.interval_ns, usage);

		label_row(collector, row);
		if (!event->tool && !event->unsupported)
			continue;
		add_to_row(row, &reading);
		if (store(collector, row->event, -1, -1, &reading, err))
			return -1;
	}

	collector->intervals++;
	table.rows = collector->rows;
	table.row_count = collector->row_count;
	if (options->repeats > 1)
		return means_add(&collector->means, &table, err);
	if (say_is_quiet)
		return 0;
	if (options->interval_ms)
		table_print_interval(&table, collector->intervals == 1);
	else
		table_print_summary(&table, usage);
	return 0;
}

int stat_interval(struct stat_collector *collector, uint64_t now_ns, struct prec_error *err)
{
	return count_interval(collector, now_ns, NULL, err);
}

/* The tracker runs on through a pause, so then only its shares of all CPUs add up rightly. */
static uint64_t time_enabled(const struct stat_collector *collector, const struct stat_row *row)
{
	const struct event *event = &collector->plan->events.items[row->event];
	const struct rec_options *options = collector->plan->options;

	if (event->cpu_wide)
		return row->enabled_ns;
	if (options_may_pause(options) && event_waits_for_its_cpus(event, options))
		return row->running_ns;
	return without_skew(row->enabled_ns, row->running_ns);
}

/* A sampling run stores one total for each event, unless that would count other tasks too. */
static int store_totals(struct stat_collector *collector, uint64_t now_ns, struct prec_error *err)
{
	if (take_readings(collector, now_ns, err))
		return -1;
	for (const struct stat_row *row = collector->rows;
	     row < collector->rows + collector->row_count; row++) {
		const struct event *event = &collector->plan->events.items[row->event];
		struct counter_reading total = { .value = row->value,
						 .enabled_ns = time_enabled(collector, row),
						 .running_ns = row->running_ns };

		if (!event->sideband_only && !event->target_only && !event->traces_calls &&
		    !event->takes_notes &&
		    store(collector, row->event, -1, row->place, &total, err))
			return -1;
	}
	return 0;
}

int stat_finish(struct stat_collector *collector, uint64_t now_ns, const struct rusage *usage,
		struct prec_error *err)
{
	const struct rec_options *options = collector->plan->options;

	if (!options->stat)
		return store_totals(collector, now_ns, err);
	if (options->interval_count && collector->intervals >= options->interval_count)
		return 0;
	return count_interval(collector, now_ns, usage, err);
}

uint64_t stat_longest_enabled_ns(const struct stat_collector *collector)
{
	uint64_t longest = 0;

	for (size_t i = 0; i < collector->count; i++)
		longest = MAX(longest, collector->current[i].enabled_ns);
	return longest;
}
