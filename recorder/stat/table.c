/* Printing counts: aligned, with a ratio beside each, or with -x as fields in perf stat's order. */
#include "recorder/stat/table.h"

#include <inttypes.h>

#include "recorder/system/clock.h"

#define CACHE_ACCESSES(config) ((config)&0xffff)

struct ratio {
	double value;
	const char *unit; /* NULL: there is none. */
};

static const struct ratio_rule {
	uint64_t config, divisor_config; /* Generic hardware events. */
	double factor;
	const char *unit;
} ratio_rules[] = {
	{ PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, 1, "insn per cycle" },
	{ PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 100,
	  "% of all branches" },
	{ PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES, 100, "% of all cache refs" },
	{ PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, PERF_COUNT_HW_CPU_CYCLES, 100,
	  "% frontend cycles idle" },
	{ PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_CPU_CYCLES, 100,
	  "% backend cycles idle" },
};

static const struct event *event_of(const struct stat_table *table, const struct stat_row *row)
{
	return &table->plan->events.items[row->event];
}

/*
 * The estimate of the event with this type and config that was counted in the same place and
 * modes as @row; for PERF_TYPE_SOFTWARE, of either clock. 0 if there is none.
 */
static double companion(const struct stat_table *table, const struct stat_row *row, uint32_t type,
			uint64_t config)
{
	const struct event *own = event_of(table, row);

	for (const struct stat_row *other = table->rows; other < table->rows + table->row_count;
	     other++) {
		const struct event *event = event_of(table, other);

		if (other->place != row->place || event->attr.type != type ||
		    !event_is_in_cgroup(event, own->cgroup))
			continue;
		if (type == PERF_TYPE_SOFTWARE
			    ? event_is_clock(event)
			    : event->attr.config == config &&
				      (!own->one_core_type || !strcmp(event->pmu, own->pmu)) &&
				      event->attr.exclude_user == own->attr.exclude_user &&
				      event->attr.exclude_kernel == own->attr.exclude_kernel)
			return other->estimate;
	}
	return 0;
}

static struct ratio divide(double dividend, double divisor, const char *unit)
{
	return divisor > 0 ? (struct ratio){ dividend / divisor, unit } : (struct ratio){ 0, NULL };
}

static struct ratio rate(double count, double nanoseconds)
{
	static const char *const units[] = { "/sec", "K/sec", "M/sec", "G/sec" };
	struct ratio ratio = divide(count * 1e9, nanoseconds, units[0]);

	for (size_t i = 1; i < PREC_COUNT_OF(units) && ratio.value >= 1000; i++)
		ratio = (struct ratio){ ratio.value / 1000, units[i] };
	return ratio;
}

static struct ratio ratio_of(const struct stat_table *table, const struct stat_row *row)
{
	const struct event *event = event_of(table, row);
	uint64_t config = (uint32_t)event->attr.config, pmu = event->attr.config - config;
	uint32_t type = event->attr.type;

	if (!row->counted || event->tool || event->snapshot ||
	    (event->unit && !event_is_clock(event)))
		return (struct ratio){ 0, NULL };
	if (event_is_clock(event))
		return divide(row->estimate, (double)table->interval_ns, "CPUs utilized");
	if (type == PERF_TYPE_HW_CACHE && config != CACHE_ACCESSES(config))
		return divide(100 * row->estimate,
			      companion(table, row, type, pmu | CACHE_ACCESSES(config)),
			      "% of all accesses");
	for (size_t i = 0; type == PERF_TYPE_HARDWARE && i < PREC_COUNT_OF(ratio_rules); i++) {
		const struct ratio_rule *rule = &ratio_rules[i];

		if (rule->config == config)
			return divide(rule->factor * row->estimate,
				      companion(table, row, type, pmu | rule->divisor_config),
				      rule->unit);
	}

	double clock = companion(table, row, PERF_TYPE_SOFTWARE, 0);

	if (type == PERF_TYPE_HARDWARE && config == PERF_COUNT_HW_CPU_CYCLES)
		return divide(row->estimate, event->one_core_type ? (double)row->enabled_ns : clock,
			      "GHz");
	return rate(row->estimate, clock);
}

/* Put a comma before each three digits of the whole part. */
static void group_digits(char *text, size_t size)
{
	for (size_t at = strcspn(text, "."); at > 3 && strlen(text) + 1 < size;) {
		at -= 3;
		memmove(text + at + 1, text + at, strlen(text + at) + 1);
		text[at] = ',';
	}
}

static void format_count(const struct stat_table *table, const struct stat_row *row, char *text,
			 size_t size)
{
	const struct rec_options *options = table->plan->options;
	const struct event *event = event_of(table, row);
	bool as_read = options->no_scale || row->running_ns == row->enabled_ns;

	if (!row->counted) {
		snprintf(text, size, event->unsupported ? "<not supported>" : "<not counted>");
		return;
	}
	if (event->scale != 1)
		snprintf(text, size, "%.2f",
			 (as_read ? (double)row->value : row->estimate) * event->scale);
	else if (as_read)
		snprintf(text, size, "%" PRIu64, row->value);
	else
		snprintf(text, size, "%.0f", row->estimate);
	if (!options->separator)
		group_digits(text, size);
}

static double percent_running(const struct stat_row *row)
{
	return row->enabled_ns ? 100.0 * (double)row->running_ns / (double)row->enabled_ns : 100;
}

/* A field that holds the separator or a quote is quoted, as in CSV. */
static void print_field(const struct stat_table *table, const char *text)
{
	const char *separator = table->plan->options->separator;

	if (!text || (!strstr(text, separator) && !strpbrk(text, "\"\n"))) {
		fprintf(table->out, "%s%s", text ? text : "", separator);
		return;
	}
	fputc('"', table->out);
	for (; *text; text++)
		fprintf(table->out, "%c%s", *text, *text == '"' ? "\"" : "");
	fprintf(table->out, "\"%s", separator);
}

static void print_fields(const struct stat_table *table, const struct stat_row *row,
			 const char *count)
{
	const char *separator = table->plan->options->separator;
	const struct event *event = event_of(table, row);
	struct ratio ratio = ratio_of(table, row);
	FILE *out = table->out;

	if (table->plan->options->per_thread || table->plan->options->no_aggregation)
		print_field(table, row->label);
	print_field(table, count);
	print_field(table, event->unit);
	print_field(table, event->name);
	if (table->plan->options->has_cgroups)
		print_field(table, event->cgroup);
	if (table->runs)
		fprintf(out, "%.2f%%%s", 100 * row->spread, separator);
	fprintf(out, "%" PRIu64 "%s%.2f%s", row->running_ns, separator, percent_running(row),
		separator);
	if (ratio.unit)
		fprintf(out, "%.3f", ratio.value);
	fprintf(out, "%s%s\n", separator, ratio.unit ? ratio.unit : "");
}

static void print_aligned(const struct stat_table *table, const struct stat_row *row,
			  const char *count)
{
	const struct rec_options *options = table->plan->options;
	const struct event *event = event_of(table, row);
	struct ratio ratio = ratio_of(table, row);
	FILE *out = table->out;
	int width;

	if (options->per_thread || options->no_aggregation)
		fprintf(out, "%-*s", options->per_thread ? 24 : 7, row->label);
	fprintf(out, "%18s %-6s ", count, event->unit ? event->unit : "");
	width = fprintf(out, "%s%s%s", event->name, event->cgroup ? "  " : "",
			event->cgroup ? event->cgroup : "");
	if (ratio.unit)
		width += fprintf(out, "%*s # %8.3f %s", width < 32 ? 32 - width : 0, "",
				 ratio.value, ratio.unit);
	if (table->runs && row->counted)
		width += fprintf(out, "%*s ( +-%6.2f%% )", width < 64 ? 64 - width : 0, "",
				 100 * row->spread);
	if (row->running_ns != row->enabled_ns)
		fprintf(out, "%*s (%.2f%%)", width < 64 ? 64 - width : 0, "", percent_running(row));
	fputc('\n', out);
}

static void print_rows(const struct stat_table *table, bool with_time)
{
	const char *separator = table->plan->options->separator;

	for (const struct stat_row *row = table->rows; row < table->rows + table->row_count;
	     row++) {
		char count[64];

		if (event_of(table, row)->is_stopwatch)
			continue;
		format_count(table, row, count, sizeof(count));
		if (with_time)
			fprintf(table->out, "%*" PRIu64 ".%09" PRIu64 "%s", separator ? 1 : 6,
				table->since_start_ns / SECOND, table->since_start_ns % SECOND,
				separator ? separator : " ");
		if (separator)
			print_fields(table, row, count);
		else
			print_aligned(table, row, count);
	}
}

void table_print_interval(const struct stat_table *table, bool with_heading)
{
	const struct rec_options *options = table->plan->options;
	const char *place = options->per_thread	      ? "thread                  "
			    : options->no_aggregation ? "CPU    "
						      : "";

	if (with_heading && !options->separator)
		fprintf(table->out, "#%15s %s%18s %-6s %s\n", "time", place, "counts", "unit",
			"events");
	print_rows(table, true);
	fflush(table->out);
}

static void print_target(const struct rec_options *options, FILE *out)
{
	const struct pid_set *ids = options->pids.count ? &options->pids : &options->tids;

	if (ids->count) {
		fputs(options->pids.count ? "process id '" : "thread id '", out);
		for (size_t i = 0; i < ids->count; i++)
			fprintf(out, "%s%d", i ? "," : "", (int)ids->items[i]);
	} else if (options->user) {
		fprintf(out, "user '%s", options->user);
	} else if (options->cpus) {
		fprintf(out, "'CPU(s) %s", options->cpus);
	} else if (!options_target_is_command(options)) {
		fputs("'system wide", out);
	} else {
		for (char **word = options->command; word && *word; word++)
			fprintf(out, "%c%s", word == options->command ? '\'' : ' ', *word);
	}
	fputc('\'', out);
}

void table_print_summary(const struct stat_table *table, const struct rusage *usage)
{
	FILE *out = table->out;

	if (table->plan->options->separator) {
		print_rows(table, false);
		return;
	}
	fputs("\n Performance counter stats for ", out);
	print_target(table->plan->options, out);
	if (table->runs)
		fprintf(out, " (%zu run%s)", table->runs, table->runs == 1 ? "" : "s");
	fputs(":\n\n", out);
	print_rows(table, false);
	double seconds = (double)table->since_start_ns / 1e9;

	if (table->runs)
		fprintf(out, "\n%18.9f +- %.9f seconds time elapsed  ( +-%6.2f%% )\n\n", seconds,
			seconds * table->spread, 100 * table->spread);
	else
		fprintf(out, "\n%18.9f seconds time elapsed\n\n", seconds);
	if (usage)
		fprintf(out, "%18.9f seconds user\n%18.9f seconds sys\n\n",
			(double)timeval_ns(usage->ru_utime) / SECOND,
			(double)timeval_ns(usage->ru_stime) / SECOND);
}
