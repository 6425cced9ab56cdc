/* Parses the command line. Whatever can be refused without opening a database is refused here. */
#include "tools/perfq/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/perfq/habits.h"

#define MAX_TIME_NS 4e18 /* Leaves room to add a recording's start without overflow. */
#define LONG_ONLY(id) (256 + (id))

enum {
	OPTION_VERSION = OPTION_COUNT
};

/* Those with an id come first, at their id, so that a refusal can name them. */
static const struct option long_options[] = {
	[OPTION_EVENT] = { "event", required_argument, NULL, LONG_ONLY(OPTION_EVENT) },
	[OPTION_PID] = { "pid", required_argument, NULL, LONG_ONLY(OPTION_PID) },
	[OPTION_TID] = { "tid", required_argument, NULL, LONG_ONLY(OPTION_TID) },
	[OPTION_COMM] = { "comm", required_argument, NULL, LONG_ONLY(OPTION_COMM) },
	[OPTION_CPU] = { "cpu", required_argument, NULL, LONG_ONLY(OPTION_CPU) },
	[OPTION_TIME] = { "time", required_argument, NULL, LONG_ONLY(OPTION_TIME) },
	[OPTION_LABEL] = { "label", required_argument, NULL, LONG_ONLY(OPTION_LABEL) },
	[OPTION_RECORDING] = { "recording", required_argument, NULL, LONG_ONLY(OPTION_RECORDING) },
	[OPTION_UNDER] = { "under", required_argument, NULL, LONG_ONLY(OPTION_UNDER) },
	[OPTION_LIMIT] = { "limit", required_argument, NULL, LONG_ONLY(OPTION_LIMIT) },
	[OPTION_FORMAT] = { "format", required_argument, NULL, LONG_ONLY(OPTION_FORMAT) },
	[OPTION_COLOR] = { "color", required_argument, NULL, LONG_ONLY(OPTION_COLOR) },
	[OPTION_SHOW_SQL] = { "show-sql", no_argument, NULL, LONG_ONLY(OPTION_SHOW_SQL) },
	[OPTION_BY] = { "by", required_argument, NULL, LONG_ONLY(OPTION_BY) },
	[OPTION_INTERVAL] = { "interval", required_argument, NULL, LONG_ONLY(OPTION_INTERVAL) },
	[OPTION_MIN_PERCENT] = { "min-percent", required_argument, NULL,
				 LONG_ONLY(OPTION_MIN_PERCENT) },
	[OPTION_FAIL_ABOVE] = { "fail-above", required_argument, NULL,
				LONG_ONLY(OPTION_FAIL_ABOVE) },
	[OPTION_OFF_CPU] = { "off-cpu", no_argument, NULL, LONG_ONLY(OPTION_OFF_CPU) },
	[OPTION_INVERTED] = { "inverted", no_argument, NULL, LONG_ONLY(OPTION_INVERTED) },
	[OPTION_DIFF] = { "diff", no_argument, NULL, LONG_ONLY(OPTION_DIFF) },
	[OPTION_TITLE] = { "title", required_argument, NULL, LONG_ONLY(OPTION_TITLE) },
	[OPTION_TO] = { "to", required_argument, NULL, LONG_ONLY(OPTION_TO) },
	[OPTION_VERSION] = { "version", no_argument, NULL, LONG_ONLY(OPTION_VERSION) },
	{ "input", required_argument, NULL, 'i' },
	{ "output", required_argument, NULL, 'o' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static int refuse_value(int id, const char *value, const char *expected, struct error *err)
{
	return fail_usage(err, "--%s takes %s, not '%s'", long_options[id].name, expected, value);
}

static int add_word(struct words *words, const char *word, struct error *err)
{
	if (words->count == MAX_REPEATS)
		return fail_usage(err, "'%s' is one too many: the limit is %d", word, MAX_REPEATS);
	words->at[words->count++] = word;
	return 0;
}

/* Read a decimal integer, which may be negative, and move past it. */
static bool read_integer(const char **text, int64_t *ret)
{
	char *end;

	if (!isdigit((unsigned char)(*text)[**text == '-']))
		return false;
	errno = 0;
	*ret = strtoll(*text, &end, 10);
	*text = end;
	return errno == 0;
}

bool range_next(const char **list, int64_t *first, int64_t *last)
{
	if (!read_integer(list, first))
		return false;
	*last = *first;
	if (**list == '-') {
		++*list;
		if (!read_integer(list, last) || *last < *first)
			return false;
	}
	if (**list != ',')
		return **list == '\0';
	return *++*list != '\0';
}

static int add_list(int id, struct words *words, const char *value, struct error *err)
{
	const char *rest = value;
	int64_t first, last;

	do {
		if (!range_next(&rest, &first, &last))
			return refuse_value(id, value, "numbers such as 1,4-7", err);
	} while (*rest);
	return add_word(words, value, err);
}

/* Parse the time in [text, end): a number of seconds, or of another unit that follows it. */
static bool parse_time(const char *text, const char *end, int64_t *ret)
{
	static const struct {
		const char *name;
		int64_t ns;
	} units[] = {
		{ "", 1000000000 },	{ "ns", 1 },	     { "us", 1000 },
		{ "ms", 1000000 },	{ "s", 1000000000 }, { "m", 60000000000 },
		{ "h", 3600000000000 },
	};
	char *unit;

	if (!isdigit((unsigned char)*text) && *text != '.')
		return false;
	long double number = strtold(text, &unit);
	size_t length = end - unit;

	for (size_t i = 0; i < sizeof(units) / sizeof(units[0]); i++) {
		if (strlen(units[i].name) != length || strncmp(unit, units[i].name, length) != 0)
			continue;
		if (number * units[i].ns > MAX_TIME_NS)
			return false;
		*ret = llroundl(number * units[i].ns);
		return true;
	}
	return false;
}

static bool parse_bound(const char *text, const char *end, struct time_bound *ret)
{
	ret->given = text != end;
	return !ret->given || parse_time(text, end, &ret->ns);
}

static int set_time(struct filters *filters, const char *value, struct error *err)
{
	const char *comma = strchr(value, ',');

	if (!comma || !parse_bound(value, comma, &filters->from) ||
	    !parse_bound(comma + 1, strchr(comma, '\0'), &filters->to))
		return refuse_value(OPTION_TIME, value,
				    "FROM,TO since the start, such as 1.5,2 or 500ms, or ,3s", err);
	if (filters->from.given && filters->to.given && filters->to.ns <= filters->from.ns)
		return fail_usage(err, "--time %s is empty: TO must come after FROM", value);
	return 0;
}

static int set_percent(int id, const char *value, double *ret, struct error *err)
{
	char *end;

	*ret = strtod(value, &end);
	if (end == value || end[*end == '%'] || !isfinite(*ret) || *ret < 0)
		return refuse_value(id, value, "a percentage such as 2.5", err);
	return 0;
}

/* The position of @value among @choices, which are written "a|b|c"; or -1. */
static int choose(int id, const char *value, const char *choices, struct error *err)
{
	const char *choice = choices;

	for (int position = 0; *choice; position++) {
		size_t length = strcspn(choice, "|");

		if (strlen(value) == length && strncmp(value, choice, length) == 0)
			return position;
		choice += length + (choice[length] == '|');
	}
	return refuse_value(id, value, choices, err);
}

static int set_filter(struct filters *filters, int id, const char *value, struct error *err)
{
	switch (id) {
	case OPTION_EVENT:
		if (filters->event)
			return fail_usage(err, "--event is given twice: a report shows one event");
		filters->event = value;
		return 0;
	case OPTION_PID:
		return add_list(id, &filters->pids, value, err);
	case OPTION_TID:
		return add_list(id, &filters->tids, value, err);
	case OPTION_CPU:
		return add_list(id, &filters->cpus, value, err);
	case OPTION_COMM:
		return add_word(&filters->comms, value, err);
	case OPTION_TIME:
		return set_time(filters, value, err);
	case OPTION_LABEL:
		if (!strchr(value, '='))
			return refuse_value(id, value, "KEY=VALUE", err);
		return add_word(&filters->labels, value, err);
	case OPTION_RECORDING:
		return add_word(&filters->recordings, value, err);
	default:
		return add_word(&filters->under, value, err);
	}
}

static void set_flag(struct options *options, int id)
{
	options->show_sql |= id == OPTION_SHOW_SQL;
	options->off_cpu |= id == OPTION_OFF_CPU;
	options->inverted |= id == OPTION_INVERTED;
	options->diff |= id == OPTION_DIFF;
	options->version |= id == OPTION_VERSION;
}

/* Negative on failure. */
static int set_value(struct options *options, int id, const char *value, struct error *err)
{
	const char *rest = value;
	int choice;

	switch (id) {
	case OPTION_LIMIT:
		if (!read_integer(&rest, &options->limit) || *rest || options->limit < 0)
			return refuse_value(id, value, "a number of rows, or 0 for all", err);
		return 0;
	case OPTION_FORMAT:
		choice = choose(id, value, "table|csv|json", err);
		options->format = choice;
		return choice;
	case OPTION_COLOR:
		choice = choose(id, value, "auto|always|never", err);
		options->color = choice;
		return choice;
	case OPTION_BY:
		choice = choose(id, value, "self|total", err);
		options->by = choice;
		return choice;
	case OPTION_INTERVAL:
		if (!parse_time(value, strchr(value, '\0'), &options->interval_ns) ||
		    options->interval_ns == 0)
			return refuse_value(id, value, "a time such as 2 or 100ms", err);
		return 0;
	case OPTION_MIN_PERCENT:
		return set_percent(id, value, &options->min_percent, err);
	case OPTION_FAIL_ABOVE:
		return set_percent(id, value, &options->fail_above, err);
	case OPTION_TITLE:
		options->title = value;
		return 0;
	case OPTION_TO:
		options->to = value;
		return 0;
	default:
		return set_filter(&options->filters, id, value, err);
	}
}

static int id_of(int key)
{
	switch (key) {
	case 'e':
		return OPTION_EVENT;
	case 'p':
		return OPTION_PID;
	case 't':
		return OPTION_TID;
	case 'C':
		return OPTION_CPU;
	case 'n':
		return OPTION_LIMIT;
	case 'V':
		return OPTION_VERSION;
	default:
		return key - LONG_ONLY(0);
	}
}

static int add_operand(struct options *options, const char *word, struct error *err)
{
	if (options->report)
		return add_word(&options->operands, word, err);
	options->report = word;
	return habits_refuse(word, err);
}

/* Take what getopt returned as @key on reading the argument @word. */
static int take(struct options *options, int key, const char *word, struct error *err)
{
	int id = id_of(key);

	switch (key) {
	case 1:
		return add_operand(options, optarg, err);
	case ':':
		return fail_usage(err, "%s needs a value", word);
	case '?':
		if (habits_refuse(word, err))
			return -1;
		return fail_usage(err, "there is no option %s", word);
	case 'i':
		options->input = optarg;
		return 0;
	case 'o':
		options->output = optarg;
		return 0;
	case 'q':
		options->quiet = true;
		return 0;
	case 'h':
		options->help = true;
		return 0;
	default:
		options->given |= OPTION_BIT(id);
		if (long_options[id].has_arg)
			return set_value(options, id, optarg, err) < 0 ? -1 : 0;
		set_flag(options, id);
		return 0;
	}
}

int options_parse(int argc, char **argv, struct options *ret, struct error *err)
{
	*ret = (struct options){ .limit = -1, .min_percent = 1, .fail_above = -1 };
	for (;;) {
		const char *word = argv[optind];
		int key = getopt_long(argc, argv, "-:i:o:e:p:t:C:n:qhV", long_options, NULL);

		if (key == -1)
			break;
		if (take(ret, key, word, err))
			return -1;
	}
	while (optind < argc)
		if (add_operand(ret, argv[optind++], err))
			return -1;
	if (!ret->report)
		ret->report = "summary";
	return 0;
}

int options_check(const struct options *options, uint32_t accepted, struct error *err)
{
	for (int id = 0; id < OPTION_COUNT; id++)
		if (options->given & ~accepted & OPTION_BIT(id))
			return fail_usage(err, "--%s does not apply to '%s'", long_options[id].name,
					  options->report);
	return 0;
}
