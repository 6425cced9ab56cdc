#include "tools/perfq/query/clock.h"

#include <time.h>

#include "libformat/base/clock.h"
#include "tools/perfq/query/runs.h"

#define NANOS ((int64_t)SECOND)

static int64_t ns_of(struct tm parts, bool is_utc)
{
	parts.tm_isdst = -1;
	return NANOS * (is_utc ? timegm(&parts) : mktime(&parts));
}

bool clock_parse(const char *text, struct time_bound *ret)
{
	struct tm parts = { 0 };
	const char *at = strptime(text, "%Y-%m-%d", &parts);
	uint64_t fraction = 0;

	*ret = (struct time_bound){ .given = true, .is_clock = true, .has_date = at };
	if (at && ((*at != 'T' && *at != ' ') || parts.tm_year < 70 || parts.tm_year > 300))
		return false;
	if (!(at = strptime(at ? at + 1 : text, "%H:%M", &parts)) ||
	    (*at == ':' && !(at = strptime(at, ":%S", &parts))))
		return false;
	if (*at == '.')
		for (uint64_t unit = SECOND; *++at >= '0' && *at <= '9';)
			fraction += (uint64_t)(*at - '0') * (unit /= 10);
	ret->is_utc = *at == 'Z';
	ret->ns =
		(int64_t)fraction +
		(ret->has_date ? ns_of(parts, ret->is_utc)
			       : NANOS * (parts.tm_hour * 3600 + parts.tm_min * 60 + parts.tm_sec));
	return !at[ret->is_utc];
}

/* The bound's time on the day that is @days after that of @ns. */
static int64_t on_day(const struct time_bound *bound, int64_t ns, int days)
{
	time_t seconds = ns / NANOS, of_day = bound->ns / NANOS;
	struct tm parts;

	if (bound->has_date)
		return bound->ns;
	(bound->is_utc ? gmtime_r : localtime_r)(&seconds, &parts);
	parts.tm_mday += days;
	parts.tm_hour = (int)(of_day / 3600);
	parts.tm_min = (int)(of_day / 60 % 60);
	parts.tm_sec = (int)(of_day % 60);
	return ns_of(parts, bound->is_utc) + bound->ns % NANOS;
}

struct clock_range {
	int64_t from, to;
};

/* A TO that is before its FROM is past midnight. With one bound, this is that moment. */
static struct clock_range range_on(const struct sample_filters *filters, int64_t ns, int days)
{
	const struct time_bound *first = filters->from.given ? &filters->from : &filters->to;
	struct clock_range range = { .from = on_day(first, ns, days) };

	range.to = filters->to.given ? on_day(&filters->to, range.from, 0) : range.from;
	if (range.to < range.from)
		range.to = on_day(&filters->to, range.from, 1);
	return range;
}

static int fail_range(const struct scope *scope, struct clock_range all, const char *problem,
		      struct prec_error *err)
{
	const time_t ends[] = { all.from / NANOS, all.to / NANOS };
	char texts[2][48];
	struct tm parts;

	for (size_t i = 0; i < 2; i++)
		strftime(texts[i], sizeof(texts[i]), i ? "%FT%T %Z" : "%FT%T",
			 localtime_r(&ends[i], &parts));
	return prec_fail(err, PREC_ERROR_ARGUMENT, "%s was recorded from %s to %s, and --time %s",
			 scope->name, texts[0], texts[1], problem);
}

/* Of the days on which the range could be, the one on which it meets @all, or comes nearest. */
static int choose_day(struct scope *scope, struct clock_range all, struct prec_error *err)
{
	struct sample_filters *filters = &scope->filters;
	struct clock_range best = { 0 };
	int64_t least = INT64_MAX;

	for (int day = -1; day < 3; day++) {
		struct clock_range range = range_on(filters, all.from, day);
		int64_t distance = range.from > all.to	 ? range.from - all.to
				   : range.to < all.from ? all.from - range.to
							 : 0;

		if (!distance && !least && range.from != best.from)
			return fail_range(scope, all, "fits several days; put a date before it",
					  err);
		if (distance < least) {
			best = range;
			least = distance;
		}
	}
	if ((filters->from.given && best.from > all.to) ||
	    (filters->to.given && best.to <= all.from))
		return fail_range(scope, all, "is outside that; a time that ends in Z is in UTC",
				  err);
	filters->from.ns = filters->from.given ? best.from : 0;
	filters->to.ns = filters->to.given ? best.to : 0;
	return 0;
}

static void count_from(struct time_bound *bound, int64_t start)
{
	*bound = (struct time_bound){ .given = bound->given,
				      .ns = bound->given && bound->ns > start ? bound->ns - start
									      : 0 };
}

int clock_resolve(struct scope *scope, struct prec_error *err)
{
	static const char extent[] =
		"SELECT min(ns), max(ns + end_ns - start_ns), count(*) - count(ns), min(ns - start_ns)"
		" FROM (SELECT " CLOCK_START_SQL " AS ns, start_ns, end_ns FROM recordings r"
		" WHERE {recordings})";
	struct sample_filters *filters = &scope->filters;
	sqlite3_stmt *row;

	if (!has_times_of_day(filters))
		return 0;
	int result = scope_first_row(scope, extent, NULL, &row, err) < 0 ? -1 : 0;
	struct clock_range all = { sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1) };
	int64_t start = sqlite3_column_int64(row, 3) + scope->start_ns;

	if (!result && (!all.from || sqlite3_column_int(row, 2)))
		result = prec_fail(
			err, PREC_ERROR_ARGUMENT,
			"%s has a recording that does not say at what time of day it was made,"
			" as perf's do only with -k; give --time in seconds since the start",
			scope->name);
	sqlite3_finalize(row);
	if (result || choose_day(scope, all, err))
		return -1;
	if (runs_are_one(scope)) {
		count_from(&filters->from, start);
		count_from(&filters->to, start);
	}
	return 0;
}
