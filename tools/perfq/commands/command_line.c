/* Parses the command line. Whatever can be refused without opening a database is refused here. */
#include "tools/perfq/commands/command_line.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/perfq/commands/report.h"
#include "tools/perfq/query/clock.h"
#include "tools/perfq/text/text.h"

#define HANDLER(name) CLI_HANDLER(struct perfq_options, name)
#define FIELD(member) offsetof(struct perfq_options, member)

#define FORMATS "table|csv|json"
#define COLORS "auto|always|never"
#define ORDERS "self|total|name|file"

HANDLER(set_event)
{
	if (options->filters.event)
		return refuse(err, "it is given twice, and a report shows one event");
	options->filters.event = text;
	return 0;
}

HANDLER(add_list)
{
	const char *rest = text;
	int64_t first, last;

	do {
		if (!parse_next_range(&rest, &first, &last))
			return refuse(err, "'%s' is not a list of numbers such as 1,4-7", text);
	} while (*rest);
	return cli_add_word(options, field, text, err);
}

HANDLER(add_label)
{
	if (!strchr(text, '='))
		return refuse(err, "'%s' is not KEY=VALUE", text);
	return cli_add_word(options, field, text, err);
}

static bool parse_bound(const char *text, struct time_bound *ret)
{
	if (strchr(text, ':'))
		return clock_parse(text, ret);
	*ret = (struct time_bound){ .given = *text };
	return !ret->given || parse_time(text, (uint64_t *)&ret->ns);
}

HANDLER(set_time)
{
	struct sample_filters *filters = &options->filters;
	const char *to = text;
	char from[64];

	filters->time = text;
	if (parse_next_item(&to, from, sizeof(from), err))
		return -1;
	if (!to || !parse_bound(from, &filters->from) || !parse_bound(to, &filters->to))
		return refuse(
			err,
			"'%s' is not FROM,TO, such as 1.5,2 or 500ms, or ,3s or 14:30,14:31:05",
			text);
	if (!filters->from.given || !filters->to.given)
		return 0;
	if (filters->from.is_clock != filters->to.is_clock)
		return refuse(err, "'%s' mixes a time of day with a time since the start", text);
	if (filters->to.is_clock && !(filters->from.has_date && filters->to.has_date)
		    ? filters->to.ns == filters->from.ns
		    : filters->to.ns <= filters->from.ns)
		return refuse(err, "'%s' is empty: TO must come after FROM", text);
	return 0;
}

HANDLER(set_limit)
{
	if (!parse_number(text, field) || options->limit < 0)
		return refuse(err, "'%s' is not a number of rows, or 0 for all", text);
	return 0;
}

HANDLER(set_percent)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || end[*end == '%'] || !isfinite(percent) || percent < 0)
		return refuse(err, "'%s' is not a percentage such as 2.5", text);
	*(double *)field = percent;
	return 0;
}

/* The field is an enum whose values are in the order of the choices. */
HANDLER(set_choice)
{
	const char *choices = field == &options->format	 ? FORMATS
			      : field == &options->color ? COLORS
							 : ORDERS;

	*(int *)field = parse_choice(text, choices, err);
	return *(int *)field < 0 ? -1 : 0;
}

static int set_weighing(struct sample_filters *filters, enum weighing weighing,
			struct prec_error *err)
{
	if (filters->weighing && filters->weighing != weighing)
		return refuse(err, "--wall and --off-cpu cannot go together");
	filters->weighing = weighing;
	return 0;
}

HANDLER(set_wall)
{
	return set_weighing(&options->filters, WEIGHS_WALL, err);
}

HANDLER(set_off_cpu)
{
	return set_weighing(&options->filters, WEIGHS_WAITS, err);
}

/* Nothing is as quick as 1 ns, and 0 stands for no filter. */
HANDLER(set_slower)
{
	if (!parse_time(text, field))
		return refuse(err, "'%s' is not a time such as 90ms", text);
	options->filters.slower_ns += !options->filters.slower_ns;
	return 0;
}

/* Unlike a path, it may be empty. */
HANDLER(set_title)
{
	options->title = text;
	return 0;
}

/* clang-format off */
static const struct cli_option option_table[] = {
	CLI_HEADING("Filters"),
	{ 'e', "event", "NAME", TAKES_EVENT, "the event (default: the first that has samples)",
	  set_event, 0 },
	{ 'p', "pid", "LIST", TAKES_PROCESS, "processes, such as 100,200-210",
	  add_list, FIELD(filters.pids) },
	{ 't', "tid", "LIST", TAKES_PLACE, "threads", add_list, FIELD(filters.tids) },
	{ 0, "comm", "NAMES", TAKES_COMM, "threads by name",
	  cli_add_word, FIELD(filters.comms) },
	{ 'C', "cpu", "LIST", TAKES_CPU, "CPUs", add_list, FIELD(filters.cpus) },
	{ 0, "time", "FROM,TO", TAKES_PLACE, "since the start, as in 1.5,2 or 500ms,; or of day: 14:30,14:31",
	  set_time, 0 },
	{ 0, "label", "KEY=VALUE", TAKES_RECORDING, "recordings with that label",
	  add_label, FIELD(filters.labels) },
	{ 0, "recording", "ID|PATH", TAKES_RECORDING, "that recording",
	  cli_add_word, FIELD(filters.recordings) },
	{ 0, "under", "FUNC", TAKES_UNDER, "samples with FUNC on their stack",
	  cli_add_word, FIELD(filters.under) },
	{ 0, "span", "NAME", TAKES_SPAN, "what happened within the spans of rec --trace NAME",
	  cli_add_word, FIELD(filters.spans) },
	{ 0, "slower-than", "TIME", TAKES_SPAN, "only spans that took longer, such as 90ms",
	  set_slower, FIELD(filters.slower_ns) },
	{ 0, "only", "MODULE", TAKES_FOLD, "fold other modules' frames into their callers",
	  cli_add_word, FIELD(filters.only) },
	{ 0, "hide", "MODULE", TAKES_FOLD, "fold that module's frames into their callers",
	  cli_add_word, FIELD(filters.hide) },
	{ 'n', "limit", "N", TAKES_LIMIT, "at most N rows; 0 for all", set_limit, FIELD(limit) },

	CLI_HEADING("Options"),
	{ 'i', "input", "FILE", ALWAYS, "the database or recording (default: perf.db)",
	  cli_set_text, FIELD(input) },
	{ 'o', "output", "FILE", ALWAYS, "write there; a previous FILE is kept as FILE.old",
	  cli_set_text, FIELD(output) },
	{ 0, "format", "FORMAT", TAKES_FORMAT, "table (default), csv or json",
	  set_choice, FIELD(format) },
	{ 0, "color", "WHEN", TAKES_FORMAT, "auto (default), always or never",
	  set_choice, FIELD(color) },
	{ 0, "show-sql", NULL, TAKES_FORMAT, "print the report's SQL, and do not run it",
	  cli_set_flag, FIELD(show_sql) },
	{ 0, "by", "WHAT", TAKES_ORDER, "top, lines, diff: self or total; syscalls: name or file",
	  set_choice, FIELD(by) },
	{ 0, "min-percent", "P", TAKES_MIN_PERCENT, "tree: leave out smaller branches (default: 1)",
	  set_percent, FIELD(min_percent) },
	{ 0, "fold-recursion", NULL, TAKES_MIN_PERCENT, "tree: show a function once on each path",
	  cli_set_flag, FIELD(filters.folds_recursion) },
	{ 0, "interval", "TIME", TAKES_INTERVAL, "timeline: the length of a row, such as 100ms",
	  cli_set_duration, FIELD(interval_ns) },
	{ 0, "fail-above", "P", TAKES_GATE, "diff: exit 1 on growth above P% of the whole",
	  set_percent, FIELD(fail_above) },
	{ 0, "wall", NULL, TAKES_WAITS, "weigh by time on and off the CPU together", set_wall, 0 },
	{ 0, "off-cpu", NULL, TAKES_WAITS, "weigh by time spent waiting", set_off_cpu, 0 },
	{ 0, "idle", NULL, TAKES_IDLE, "locks: waits for work, as on condition variables",
	  cli_set_flag, FIELD(idle) },
	{ 0, "latency", NULL, TAKES_LATENCY, "share a sample among the threads that were running",
	  cli_set_flag, FIELD(filters.latency) },
	{ 0, "inverted", NULL, TAKES_FLAME, "flame: put the innermost functions at the root",
	  cli_set_flag, FIELD(inverted) },
	{ 0, "diff", NULL, TAKES_FLAME, "flame: compare two sides, named as for diff",
	  cli_set_flag, FIELD(diff) },
	{ 0, "title", "TEXT", TAKES_FLAME, "flame: the title", set_title, 0 },
	{ 0, "to", "FORMAT", TAKES_EXPORT, "export: the format; flame: html or svg",
	  cli_set_text, FIELD(to) },
	{ 0 },
};
/* clang-format on */

#define IS_PLAIN "leave it out: every report is plain text"
#define USE_TREE "use 'perfq tree', or 'perfq callers FUNC'"

/* The options and commands that people bring from perf. docs/from-perf.md compares the two. */
static const struct cli_refusal perf_options[] = {
	{ 0, "stdio", ALWAYS, IS_PLAIN },
	{ 0, "tui", ALWAYS, IS_PLAIN },
	{ 's', "sort", ALWAYS, "use 'perfq top', 'perfq modules' or 'perfq threads'" },
	{ 0, "children", ALWAYS, "use 'perfq top --by total'" },
	{ 0, "no-children", ALWAYS, "leave it out: 'perfq top' orders by self" },
	{ 'c', "comms", ALWAYS, "use --comm" },
	{ 'd', "dsos", ALWAYS, "use --only MODULE, or 'perfq modules'" },
	{ 'S', "symbols", ALWAYS, "use --under FUNC, or 'perfq callers FUNC'" },
	{ 0, "percent-limit", ALWAYS, "use -n, or 'perfq tree --min-percent P'" },
	{ 'g', "call-graph", ALWAYS, USE_TREE },
	{ 'G', NULL, ALWAYS, USE_TREE },
	{ 0 },
};

static const struct {
	const char *name, *advice;
} perf_commands[] = {
	{ "report", "use 'perfq top', or 'perfq tree' for the call graph" },
	{ "script", "use 'perfq export --to perf-script', or perfq sql 'SELECT * FROM samples'" },
	{ "record", "use 'perfq run', or rec and then perf2sql" },
	{ "list", "use 'rec --list'" },
	{ "help", "use 'perfq --help', 'perfq REPORT --help' or 'man perfq'" },
};

#include "tools/perfq/commands/help.txt.inc"
#include "tools/perfq/commands/usage.txt.inc"

const struct cli_program perfq_program = {
	.name = "perfq",
	.before_options = usage_txt,
	.after_options = "Examples:\n"
			 "  perfq run ./app\n"
			 "  perfq top --by total -n 10\n"
			 "  perfq top --only '[python]'\n"
			 "  perfq callers malloc --comm worker --time 2,3\n"
			 "  perfq top --wall --span handle --slower-than 90ms\n"
			 "  perfq diff before.db after.db --fail-above 5\n"
			 "  perfq top --show-sql | sqlite3 perf.db\n"
			 "  perfq flame -o flame.html\n",
	.options = option_table,
	.refusals = perf_options,
};

static int refuse_perf_command(const char *name, struct prec_error *err)
{
	for (size_t i = 0; i < PREC_COUNT_OF(perf_commands); i++)
		if (strcmp(name, perf_commands[i].name) == 0)
			return refuse(err, "there is no report '%s'; %s", name,
				      perf_commands[i].advice);
	return 0;
}

static int check_operands(const struct perfq_command *command, const struct cli_words *operands,
			  struct prec_error *err)
{
	size_t needed = command->operand ? 1 : 0;

	if (command->any_operands || operands->count == needed)
		return 0;
	if (operands->count < needed)
		return command->optional
			       ? 0
			       : refuse(err, "usage: perfq %s %s", command->name, command->operand);

	const char *spare = operands->at[needed];
	bool may_be_function = command->options & TAKES_UNDER && !strstr(spare, ".db");

	return refuse(err, "'%s' has no use for '%s'; name %sa database with -i", command->name,
		      spare, may_be_function ? "a function with --under, or " : "");
}

static int check_waits(const struct sample_filters *filters, struct prec_error *err)
{
	bool is_wall = filters->weighing == WEIGHS_WALL;

	if ((filters->event && !is_wall) || filters->latency)
		return refuse(err, "%s takes the place of an event: leave out %s",
			      is_wall ? "--wall" : "--off-cpu",
			      filters->latency ? "--latency" : "--event");
	if (filters->cpus.count)
		return refuse(err, "time off the CPU is spent on no CPU: leave out --cpu");
	return 0;
}

/* Some commands have a form that --by picks, and a weighing of their own. */
static int apply_command(struct perfq_options *options, struct prec_error *err)
{
	const struct perfq_command *command = options->command;

	if (options->by != BY_SELF && (options->by >= BY_NAME) != !!command->by_file)
		return refuse(err, "for '%s', --by takes %s", command->name,
			      command->by_file ? "name or file" : "self or total");
	if (options->by == BY_FILE)
		options->command = command->by_file;
	options->filters.weighing |= command->weighing;
	return 0;
}

/* In help.txt each command has a line "== NAME", with any operands that its entry lacks. */
static int print_help(const struct perfq_command *command, struct prec_error *err)
{
	const char *text = help_txt;
	size_t length = strlen(command->name);
	struct prec_buf out = { 0 };

	while (strncmp(text += strlen("== "), command->name, length) != 0 ||
	       !strchr(" \n", text[length]))
		text = strstr(text, "\n== ") + 1;
	const char *body = strchr(text, '\n') + 1, *example = strstr(body, "\n\n") + 2;
	const char *next = strstr(example, "\n== ");

	prec_buf_printf(&out, "Usage: perfq %.*s", (int)(body - 1 - text), text);
	if (command->operand)
		prec_buf_printf(&out, command->optional ? " [%s]" : " %s", command->operand);
	prec_buf_printf(&out, "%s\n\n%.*s", command->records ? "" : " [OPTIONS]",
			(int)(example - 1 - body), body);
	if (!command->records)
		cli_put_options(&out, &perfq_program, command->options | TAKES_INPUT);
	prec_buf_printf(&out, "\nExample:\n%.*s", next ? (int)(next + 1 - example) : INT_MAX,
			example);
	int result = print_buf(&out, err);

	prec_buf_free(&out);
	return result;
}

int command_line_parse(int argc, char **argv, struct perfq_options *options, struct prec_error *err)
{
	struct cli_line line;

	*options = (struct perfq_options){ .limit = -1, .min_percent = 1, .fail_above = -1 };
	int failed = cli_parse(&perfq_program, ALWAYS, argc, argv, options, &line, err);
	const char *name = line.operand_count ? line.operands[0] : "summary";

	/* After one of perf's commands, that is the mistake to point out, and not its options. */
	if (refuse_perf_command(name, err) || failed)
		return -1;
	if (line.version || (line.help && !line.operand_count))
		return cli_print_about(&line, err);
	const struct perfq_command *command;

	if (command_find(name, &command, err))
		return -1;
	if (line.help)
		return print_help(command, err);
	if (command->records)
		return refuse(err, "'%s' has to come first, since the options after it are rec's",
			      name);
	options->command = command;
	const struct cli_option *misplaced = cli_misplaced(&line, options->command->options);

	if (misplaced)
		return refuse(err, "--%s does not apply to '%s'", misplaced->name, name);
	if ((options->filters.weighing && check_waits(&options->filters, err)) ||
	    apply_command(options, err))
		return -1;
	if (line.operand_count > 1)
		options->operands = (struct cli_words){ .at = (const char **)line.operands + 1,
							.count = line.operand_count - 1 };
	return check_operands(options->command, &options->operands, err);
}

int command_line_run(const struct perfq_options *options, struct prec_error *err)
{
	if (options->format != FORMAT_TABLE)
		output_keep_notes_out(options->output);
	if (!text_init())
		return prec_fail(err, PREC_ERROR_SYSTEM,
				 "cannot load the C.UTF-8 locale: it is missing, or out of memory");
	return (options->command->run ? options->command->run : report_run)(options, err);
}

void command_line_free(struct perfq_options *options)
{
	struct sample_filters *filters = &options->filters;

	free(filters->pids.at);
	free(filters->tids.at);
	free(filters->cpus.at);
	free(filters->comms.at);
	free(filters->labels.at);
	free(filters->recordings.at);
	free(filters->under.at);
	free(filters->spans.at);
	free(filters->only.at);
	free(filters->hide.at);
}
