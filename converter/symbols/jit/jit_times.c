#include "converter/symbols/jit/jit_times.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libformat/base/clock.h"
#include "libformat/record/ticks.h"
#include "libformat/recording/attachment.h"

/* The smallest buffer that a runtime would fill before it writes. */
#define LEAST_BUFFER_BYTES 512

/* A runtime stamps its jitdump's header within the first of mapping it, and nearly always the
 * second. */
#define MAX_HEADER_DELAY (500 * MILLISECOND)
#define USUAL_HEADER_DELAY (20 * MILLISECOND)

/* Two clocks of one machine part by less than one in so many. */
#define DRIFT 2000

static bool next_growth(struct prec_cursor *in, struct prec_jit_growth *ret)
{
	struct prec_jit_growth row = { .size = prec_cursor_u64(in) };

	row.since_ns = prec_cursor_u64(in);
	row.last_from_ns = prec_cursor_u64(in);
	row.last_to_ns = prec_cursor_u64(in);
	if (!in->failed)
		*ret = row;
	return !in->failed;
}

/* Lines beyond the last row came with the process's end, and may have been held back since it. */
bool jit_map_date(struct prec_bytes text, struct prec_bytes growth, struct jit_function *lines,
		  size_t count)
{
	struct prec_cursor in = prec_cursor_over(growth.data, growth.size, false);
	struct prec_jit_growth row = { 0 };
	bool is_prompt = true;

	for (struct jit_function *line = lines; line < lines + count; line++) {
		/* Parsing has put a NUL at each line's end. */
		while (row.size < line->line_end && next_growth(&in, &row))
			is_prompt &= row.size % LEAST_BUFFER_BYTES || row.size - 1 >= text.size ||
				     !text.data[row.size - 1] || text.data[row.size - 1] == '\n';
		if (line->cut)
			continue;
		line->earliest_ns = line->line_end < row.size || !row.since_ns ? row.since_ns
									       : row.last_from_ns;
		line->latest_ns = line->line_end <= row.size ? row.last_to_ns : UINT64_MAX;
	}
	return is_prompt;
}

static uint64_t reading(struct prec_bytes rows, size_t row, size_t column)
{
	return prec_load64(rows.data + row * sizeof(struct prec_jit_clocks) + column, false);
}

/* Between the two readings around @stamp, or on from the nearest two. */
static uint64_t by_readings(struct prec_bytes rows, size_t column, uint64_t stamp)
{
	size_t low = 0, high = rows.size / sizeof(struct prec_jit_clocks) - 1;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		*(reading(rows, middle, column) <= stamp ? &low : &high) = middle;
	}
	int64_t since = (int64_t)(stamp - reading(rows, low, column));
	uint64_t span = reading(rows, high, column) - reading(rows, low, column);
	int64_t span_ns = (int64_t)(reading(rows, high, 0) - reading(rows, low, 0));

	return reading(rows, low, 0) + (span ? (uint64_t)((__int128)since * span_ns / span) : 0);
}

/* The ways from a stamp to the recording's time, the surest first. */
struct dating {
	enum {
		BY_READINGS,
		BY_TIME_CONV,
		AS_IT_IS,
		BY_MAPPING,
		UNDATED
	} way;
	size_t column;
	struct prec_ticks ticks;
	uint64_t opened; /* The stamp of when the file was mapped. */
};

/* V8 and Python put the time of day in the header. V8 then lists its built-in code at once. */
static uint64_t stamp_of_opening(const struct jitdump_header *header, uint64_t first)
{
	if (header->is_v8)
		return first;
	return first - header->stamp < 3600 * SECOND ? header->stamp : 0;
}

static struct dating choose_dating(const struct jitdump_header *header,
				   const struct jit_clock *clock, uint64_t first)
{
	struct dating dating = {
		.column = header->has_ticks ? offsetof(struct prec_jit_clocks, ticks)
					    : offsetof(struct prec_jit_clocks, monotonic_ns),
		.opened = clock->mapped_ns ? stamp_of_opening(header, first) : 0,
	};
	uint64_t stamp = dating.opened ? dating.opened : first;
	/* As in a time namespace. */
	bool is_shifted = stamp + MAX_HEADER_DELAY < clock->mapped_ns ||
			  dating.opened > clock->mapped_ns + MAX_HEADER_DELAY;

	if (clock->readings.size >= 2 * sizeof(struct prec_jit_clocks) &&
	    reading(clock->readings, 0, dating.column))
		dating.way = BY_READINGS;
	else if (header->has_ticks)
		dating.way =
			prec_ticks_parse(clock->time_conv, &dating.ticks) ? BY_TIME_CONV : UNDATED;
	else if (clock->is_monotonic && !is_shifted)
		dating.way = AS_IT_IS;
	else
		dating.way = dating.opened ? BY_MAPPING : UNDATED;
	return dating;
}

static void date(const struct dating *dating, const struct jit_clock *clock,
		 struct jit_function *function)
{
	uint64_t time = function->earliest_ns, slack = 0;

	if (dating->way == BY_READINGS) {
		time = by_readings(clock->readings, dating->column, time);
	} else if (dating->way == BY_TIME_CONV) {
		time = prec_ticks_ns(&dating->ticks, time);
	} else if (dating->way == BY_MAPPING) {
		time -= MIN(time, dating->opened);
		slack = USUAL_HEADER_DELAY + (clock->is_monotonic ? 0 : time / DRIFT);
		time += clock->mapped_ns;
	}
	/* Code from before the recording's clock began is there all along. */
	time = time > INT64_MAX ? 0 : time;
	function->earliest_ns = dating->way == UNDATED ? 0 : time - MIN(time, slack);
	function->latest_ns = dating->way == UNDATED ? UINT64_MAX : time + slack;
}

void jitdump_date(const struct jitdump_header *header, const struct jit_clock *clock,
		  struct jit_function *functions, size_t count)
{
	struct dating dating = choose_dating(header, clock, functions->earliest_ns);

	for (size_t i = 0; i < count; i++)
		date(&dating, clock, &functions[i]);
}
