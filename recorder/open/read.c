/*
 * What read() gives for a counter, by its read_format. A group's counters on one CPU and thread
 * are neighbours in the array, in the order in which the kernel reports them.
 */
#include "recorder/open/read.h"

#include <errno.h>
#include <unistd.h>

/* The kernel refuses to make a group whose reading would be longer. */
#define MAX_READ_BYTES 16384

/* How often to try a group that an inheriting child is just setting up or taking down. */
#define MAX_BUSY_READS 1000

struct raw_reading {
	uint64_t words[MAX_READ_BYTES / 8];
	struct prec_cursor cursor; /* At the next value. */
	uint64_t format, count, enabled_ns, running_ns;
};

static uint64_t word_if(struct raw_reading *raw, uint64_t bit)
{
	return raw->format & bit ? prec_cursor_u64(&raw->cursor) : 0;
}

static void take_times(struct raw_reading *raw)
{
	raw->enabled_ns = word_if(raw, PERF_FORMAT_TOTAL_TIME_ENABLED);
	raw->running_ns = word_if(raw, PERF_FORMAT_TOTAL_TIME_RUNNING);
}

/* Leaves `count` at 0 for a pinned counter that has lost its place. */
static int read_raw(const struct counters *counters, const struct counter *counter,
		    struct raw_reading *raw, struct prec_error *err)
{
	const struct event *event = &counters->plan->events.items[counter->event];
	ssize_t size;

	for (int tries = 0; (size = read(counter->fd, raw->words, sizeof(raw->words))) < 0;
	     tries++) {
		if ((errno != ECHILD && errno != EINTR) || tries == MAX_BUSY_READS)
			return prec_fail_os(err, errno, "cannot read the count of %s", event->name);
		usleep(100);
	}
	raw->cursor = prec_cursor_over(raw->words, size, PREC_HOST_BIG_ENDIAN);
	raw->format = event->attr.read_format;
	raw->count = size > 0;
	if (raw->format & PERF_FORMAT_GROUP) {
		raw->count = prec_cursor_u64(&raw->cursor);
		take_times(raw);
	}
	return 0;
}

static struct counter_reading next_value(struct raw_reading *raw, uint64_t *id)
{
	uint64_t value = prec_cursor_u64(&raw->cursor);

	if (!(raw->format & PERF_FORMAT_GROUP))
		take_times(raw);
	*id = word_if(raw, PERF_FORMAT_ID);
	return (struct counter_reading){ value, raw->enabled_ns, raw->running_ns,
					 word_if(raw, PREC_FORMAT_LOST), false };
}

/* Where the kernel's report for the counter at @index starts: at its leader, or at itself. */
static size_t first_reported(const struct counters *counters, size_t index)
{
	const struct event *event = counters_event(counters, index);

	while ((event->attr.read_format & PERF_FORMAT_GROUP) &&
	       counters->items[index].event != event->leader)
		index--;
	return index;
}

int counters_read(const struct counters *counters, struct counter_reading *readings,
		  struct prec_error *err)
{
	struct raw_reading raw;

	for (size_t i = 0; i < counters->count;) {
		size_t first = first_reported(counters, i);
		uint64_t id;

		if (read_raw(counters, &counters->items[i], &raw, err))
			return -1;
		readings[i].has_lost_its_place = !raw.count;
		for (size_t j = first; j < first + raw.count && j < counters->count; j++)
			readings[j] = next_value(&raw, &id);
		i = first + raw.count > i ? first + raw.count : i + 1;
	}
	return 0;
}

int counter_read_id(const struct counters *counters, struct counter *counter,
		    struct prec_error *err)
{
	struct raw_reading raw;

	if (read_raw(counters, counter, &raw, err))
		return -1;
	for (uint64_t i = 0; i < raw.count; i++)
		next_value(&raw, &counter->id);

	/* A counter that is read without its id writes no records either, so any id will do. */
	if (!(raw.format & PERF_FORMAT_ID))
		counter->id = UINT64_MAX - counters->count;
	return 0;
}
