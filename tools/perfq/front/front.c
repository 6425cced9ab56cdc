/* Divides the command line: an option is rec's if rec has it, and else that of the report. */
#include "tools/perfq/front/front.h"

#include <stdlib.h>

#include "recorder/options/table.h"
#include "tools/perfq/commands/command_line.h"
#include "tools/perfq/front/session.h"

bool front_has_command(int argc, char **argv)
{
	return argc > 1 && (!strcmp(argv[1], "run") || !strcmp(argv[1], "live"));
}

static int add_words(struct cli_words *list, char *const *words, size_t count,
		     struct prec_error *err)
{
	if (!prec_grow(list->at, list->capacity, list->count + count + 1))
		return prec_fail_memory(err);
	memcpy(list->at + list->count, words, count * sizeof(*words));
	list->count += count;
	list->at[list->count] = NULL;
	return 0;
}

static int divide(struct session_line *line, int count, char **words, unsigned mode,
		  struct prec_error *err)
{
	for (int taken; count && words[0][0] == '-' && strcmp(words[0], "--") != 0;
	     words += taken, count -= taken) {
		bool is_recs = (taken = cli_option_words(&rec_program, mode, count, words));

		if (!is_recs && !(taken = cli_option_words(&perfq_program, ALWAYS, count, words)))
			break;
		if (add_words(is_recs ? &line->rec_words : &line->own_words, words, taken, err))
			return -1;
	}
	return add_words(&line->rec_words, words, count, err);
}

static bool has_stat(int argc, char **argv)
{
	return cli_has_option(&rec_program, WHEN_COUNTING, argc, argv, "stat");
}

/* 1 if there is more to do than to print the help. */
static int parse(struct session_line *line, int argc, char **argv, struct prec_error *err)
{
	bool is_live = !strcmp(argv[1], "live");
	char *rec[] = { "rec" }, *own[] = { "perfq", is_live ? "top" : "summary" };

	if (add_words(&line->rec_words, rec, 1, err) || add_words(&line->own_words, own, 2, err) ||
	    divide(line, argc - 2, argv + 2,
		   has_stat(argc - 1, argv + 1) ? WHEN_COUNTING : WHEN_SAMPLING, err))
		return -1;
	int result = options_parse(&line->rec, (int)line->rec_words.count,
				   (char **)line->rec_words.at, err);

	say_program = perfq_program.name;
	if (result)
		return -1;
	if (line->rec.line.help || line->rec.line.version)
		return command_line_parse(
			3, (char *[]){ "perfq", argv[1], line->rec.line.help ? "-h" : "-V", NULL },
			&line->report, err);
	line->names_output = cli_has_option(&rec_program, WHEN_SAMPLING, (int)line->rec_words.count,
					    (char **)line->rec_words.at, "output");
	if (command_line_parse((int)line->own_words.count, (char **)line->own_words.at,
			       &line->report, err))
		return -1;
	if (line->report.input)
		return refuse(err, "'%s' makes its own recording; -o names it", argv[1]);
	if (line->report.filters.weighing && !line->rec.off_cpu)
		return refuse(err, "--wall needs --off-cpu, which records the waits");
	if (line->rec.list || line->rec.dry_run || !strcmp(line->rec.output, "-"))
		return refuse(
			err,
			"'%s' needs a recording in a file; for --list, --dry-run or -o -, use rec",
			argv[1]);
	return setenv(SERVES_PERFQ_VARIABLE, "1", true) ? prec_fail_memory(err) : 1;
}

int front_main(int argc, char **argv)
{
	struct session_line line = { 0 };
	struct prec_error err;
	int status = parse(&line, argc, argv, &err);

	if (status > 0)
		status = (strcmp(argv[1], "live") ? run_session : live_session)(&line, &err);
	options_deinit(&line.rec);
	command_line_free(&line.report);
	free(line.rec_words.at);
	free(line.own_words.at);
	return status < 0 ? say_failure(&err) : status;
}
