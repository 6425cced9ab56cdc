/*
 * From readings to counts. With --stat each counter gets a record of its own for each interval,
 * since an estimate is only right if each is scaled before they are summed. The table sums them.
 */
#include "recorder/stat/stat.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>

#include "recorder/open/read.h"
#include "recorder/stat/table.h"
#include "recorder/system/sysfs.h"

struct tally {
	struct counters *counters;
	const struct plan *plan;
	count_sink *sink;
	void *context;
	FILE *out;
	uint64_t start_ns, last_ns;
	size_t intervals;

	/* For each counter: its latest reading, the one before, and its row. */
	struct reading *current, *previous;
	size_t *row_of;
	size_t count;

	struct row *rows; /* By event, and then by place. */
	size_t row_count;
};

/* The CPU that stands for a core is the first of its threads. */
static int place_of(const struct tally *tally, const struct counter *counter)
{
	const struct rec_options *options = tally->plan->options;

	if (options->per_thread)
		return counter->tid;
	if (!options->no_aggregation)
		return -1;
	if (tally->plan->events.items[counter->event].wishes.percore)
		return sysfs_topology(options->sysfs, counter->cpu, "thread_siblings_list",
				      counter->cpu.number);
	return counter->cpu.number;
}

static void label_row(const struct tally *tally, struct row *row)
{
	char comm[SYSFS_TEXT_BYTES];

	if (row->place < 0)
		return;
	if (!tally->plan->options->per_thread) {
		snprintf(row->label, sizeof(row->label), "CPU%d", row->place);
		return;
	}
	/* A thread that has gone keeps the name that it had. */
	if (!sysfs_read(comm, AT_FDCWD, "/proc/%d/comm", row->place)) {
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
	const struct row *a = left, *b = right;

	if (a->event != b->event)
		return a->event < b->event ? -1 : 1;
	return (a->place > b->place) - (a->place < b->place);
}

/* A row for each event and place that has a counter, and one for each event that has none. */
static void make_rows(struct tally *tally)
{
	const struct event_list *events = &tally->plan->events;
	const struct counter *counters = tally->counters->items;
	struct row *rows = tally->rows;
	size_t count = 0;

	for (size_t i = 0; i < tally->count; i++)
		rows[count++] = (struct row){ .event = counters[i].event,
					      .place = place_of(tally, &counters[i]) };
	for (size_t i = 0; i < events->count; i++) {
		if (events->items[i].tool || events->items[i].unsupported)
			rows[count++] = (struct row){ .event = i, .place = -1 };
	}
	qsort(rows, count, sizeof(*rows), compare_rows);
	for (size_t i = 0; i < count; i++) {
		if (!tally->row_count || compare_rows(&rows[i], &rows[tally->row_count - 1]))
			rows[tally->row_count++] = rows[i];
	}
	for (size_t i = 0; i < tally->count; i++) {
		struct row key = { .event = counters[i].event,
				   .place = place_of(tally, &counters[i]) };

		tally->row_of[i] = (struct row *)bsearch(&key, rows, tally->row_count, sizeof(key),
							 compare_rows) -
				   rows;
	}
	for (size_t i = 0; i < tally->row_count; i++)
		label_row(tally, &rows[i]);
}

/* Make room for the counters that were added since the last reading, which start from zero. */
static int follow_counters(struct tally *tally, struct prec_error *err)
{
	size_t count = tally->counters->count;
	struct reading *readings;

	if (tally->rows && count == tally->count)
		return 0;
	readings = calloc(2 * count + 1, sizeof(*readings));
	if (!readings)
		return prec_fail_memory(err);
	if (tally->count)
		memcpy(readings, tally->current, tally->count * sizeof(*readings));
	free(tally->current);
	free(tally->row_of);
	free(tally->rows);
	tally->current = readings;
	tally->previous = readings + count;
	tally->count = count;
	tally->row_count = 0;
	tally->row_of = calloc(count + 1, sizeof(*tally->row_of));
	tally->rows = tally->row_of
			      ? calloc(count + tally->plan->events.count, sizeof(*tally->rows))
			      : NULL;
	if (!tally->rows)
		return prec_fail_memory(err);
	make_rows(tally);
	return 0;
}

int tally_create(struct counters *counters, uint64_t start_ns, FILE *table, count_sink *sink,
		 void *context, struct tally **ret, struct prec_error *err)
{
	struct tally *tally = malloc(sizeof(*tally));

	if (!tally)
		return prec_fail_memory(err);
	*tally = (struct tally){ .counters = counters,
				 .plan = counters->plan,
				 .sink = sink,
				 .context = context,
				 .out = table,
				 .start_ns = start_ns,
				 .last_ns = start_ns };
	if (follow_counters(tally, err)) {
		tally_destroy(tally);
		return -1;
	}
	*ret = tally;
	return 0;
}

void tally_start_at(struct tally *tally, uint64_t start_ns)
{
	tally->start_ns = tally->last_ns = start_ns;
}

void tally_destroy(struct tally *tally)
{
	if (!tally)
		return;
	free(tally->current);
	free(tally->row_of);
	free(tally->rows);
	free(tally);
}

/*
 * A task's counter that is tied to some CPUs is "enabled but not running" whenever the task is on
 * the others. That is not multiplexing, and nothing was missed that an estimate should make up.
 */
static bool waits_for_its_cpus(const struct event *event, const struct counter *counter)
{
	return !event->cpu_wide && (event->one_core_type || counter->cpu.number >= 0);
}

static struct reading difference(const struct tally *tally, size_t index)
{
	const struct counter *counter = &tally->counters->items[index];
	const struct event *event = &tally->plan->events.items[counter->event];
	struct reading now = tally->current[index], before = tally->previous[index];

	now.value -= event->snapshot ? 0 : before.value;
	now.running_ns -= before.running_ns;
	now.enabled_ns -= before.enabled_ns;
	if (event->snapshot || event_is_in_software(event) ||
	    (tally->plan->options->stat && waits_for_its_cpus(event, counter)))
		now.enabled_ns = now.running_ns;
	return now;
}

static void add_to_row(struct row *row, const struct reading *reading)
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

static int store(const struct tally *tally, size_t event, int cpu, pid_t tid,
		 const struct reading *reading, struct prec_error *err)
{
	struct prec_sideband count = {
		.pid = -1,
		.tid = tid,
		.cpu = cpu,
		.time = tally->last_ns,
		.event = event,
		.flags = tally->plan->options->stat ? 0 : PREC_COUNT_SAMPLED,
		.value = reading->value,
		.enabled = reading->enabled_ns,
		.running = reading->running_ns,
	};

	return tally->sink(tally->context, &count, err);
}

static int store_counter(const struct tally *tally, size_t index, const struct reading *reading,
			 struct prec_error *err)
{
	const struct counter *counter = &tally->counters->items[index];

	/* The command's counter takes in all its threads and children, so it is no one thread's. */
	bool is_whole = options_target_is_command(tally->plan->options);

	return store(tally, counter->event, counter->cpu.number, is_whole ? -1 : counter->tid,
		     reading, err);
}

static uint64_t nanoseconds(struct timeval time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

/* A command's CPU times are known only once it has ended. Until then they are not counted. */
static struct reading read_tool(enum tool_event tool, uint64_t interval_ns,
				const struct rusage *usage)
{
	if (tool == TOOL_DURATION_TIME)
		return (struct reading){ interval_ns, interval_ns, interval_ns, 0 };
	if (tool == TOOL_NONE || !usage)
		return (struct reading){ 0 };
	return (struct reading){ nanoseconds(tool == TOOL_USER_TIME ? usage->ru_utime
								    : usage->ru_stime),
				 interval_ns, interval_ns, 0 };
}

/* Read every counter, and sum what is new into the rows. */
static int take_readings(struct tally *tally, uint64_t now_ns, struct prec_error *err)
{
	if (follow_counters(tally, err))
		return -1;
	memcpy(tally->previous, tally->current, tally->count * sizeof(*tally->current));
	if (counters_read(tally->counters, tally->current, err))
		return -1;
	tally->last_ns = now_ns;
	for (struct row *row = tally->rows; row < tally->rows + tally->row_count; row++) {
		row->value = row->enabled_ns = row->running_ns = 0;
		row->estimate = 0;
		row->counted = false;
	}
	for (size_t i = 0; i < tally->count; i++) {
		struct reading reading = difference(tally, i);

		add_to_row(&tally->rows[tally->row_of[i]], &reading);
		if (tally->plan->options->stat && tally->counters->items[i].fd >= 0 &&
		    store_counter(tally, i, &reading, err))
			return -1;
	}
	return 0;
}

static int count_interval(struct tally *tally, uint64_t now_ns, const struct rusage *usage,
			  struct prec_error *err)
{
	const struct rec_options *options = tally->plan->options;
	struct table table = {
		tally->plan, NULL, 0, now_ns - tally->start_ns, now_ns - tally->last_ns, tally->out
	};

	if (take_readings(tally, now_ns, err))
		return -1;
	for (struct row *row = tally->rows; row < tally->rows + tally->row_count; row++) {
		const struct event *event = &tally->plan->events.items[row->event];
		struct reading reading = read_tool(event->tool, table.interval_ns, usage);

		label_row(tally, row);
		if (!event->tool && !event->unsupported)
			continue;
		add_to_row(row, &reading);
		if (store(tally, row->event, -1, -1, &reading, err))
			return -1;
	}

	tally->intervals++;
	table.rows = tally->rows;
	table.row_count = tally->row_count;
	if (say_is_quiet || !tally->out)
		return 0;
	if (options->interval_ms)
		table_print_interval(&table, tally->intervals == 1);
	else
		table_print_summary(&table, usage);
	return 0;
}

int tally_interval(struct tally *tally, uint64_t now_ns, struct prec_error *err)
{
	return count_interval(tally, now_ns, NULL, err);
}

/* A thread's counters on the several CPUs were all enabled for the same stretch of time. */
static uint64_t time_enabled(const struct tally *tally, const struct row *row)
{
	const struct event *event = &tally->plan->events.items[row->event];

	if (event->cpu_wide)
		return row->enabled_ns;
	if (event->one_core_type || event_is_in_software(event) || tally->plan->options->cpus)
		return row->running_ns;
	return MAX(row->enabled_ns / event->cpus.count, row->running_ns);
}

/* A sampling run stores one total for each event, unless that would count other tasks too. */
static int store_totals(struct tally *tally, uint64_t now_ns, struct prec_error *err)
{
	if (take_readings(tally, now_ns, err))
		return -1;
	for (const struct row *row = tally->rows; row < tally->rows + tally->row_count; row++) {
		const struct event *event = &tally->plan->events.items[row->event];
		struct reading total = { row->value, time_enabled(tally, row), row->running_ns, 0 };

		if (!event->sideband_only && !event->sifted &&
		    store(tally, row->event, -1, row->place, &total, err))
			return -1;
	}
	return 0;
}

int tally_finish(struct tally *tally, uint64_t now_ns, const struct rusage *usage,
		 struct prec_error *err)
{
	const struct rec_options *options = tally->plan->options;

	if (!options->stat)
		return store_totals(tally, now_ns, err);
	if (options->interval_count && tally->intervals >= options->interval_count)
		return 0;
	return count_interval(tally, now_ns, usage, err);
}
