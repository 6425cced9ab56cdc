/* `perfq run`: rec, perf2sql and the summary. */
#include "tools/perfq/commands/command_line.h"
#include "tools/perfq/front/session.h"
#include "tools/perfq/input/recording.h"

static int answer(struct session_line *line, struct prec_error *err)
{
	const struct path_text database = recording_database(line->rec.output);
	const struct cli_words words = { (const char *[]){ "-i", line->rec.output }, .count = 2 };
	struct perfq_options options = line->report;

	options.input = database.text;
	if (recording_convert(&words, database.text, err))
		return advise(err, "the recording is kept; try: perfq -i %s",
			      path_for_shell(line->rec.output).text);
	if (command_line_run(&options, err))
		return -1;
	say("kept %s and %s; next: perfq%s%s top, flame, or --help", line->rec.output,
	    database.text, strcmp(database.text, "perf.db") ? " -i " : "",
	    strcmp(database.text, "perf.db") ? path_for_shell(database.text).text : "");
	return 0;
}

int run_session(struct session_line *line, struct prec_error *err)
{
	struct stat before = { 0 }, after;
	struct child rec;

	if (line->rec.switch_output)
		return refuse(
			err,
			"'run' answers from one file; for --switch-output, use 'perfq live' or rec");
	if (!stat(line->rec.output, &before) && !S_ISREG(before.st_mode))
		return refuse(err, "%s is not a regular file, so 'run' cannot read it back",
			      line->rec.output);
	if (child_start(&rec, line->rec_words, (struct cli_words){ 0 }, err))
		return -1;
	child_wait(&rec, -1);
	/* If it never began, it has said why, and any recording there is an earlier one. */
	if (stat(line->rec.output, &after) || is_same_file(&before, &after))
		return rec.status
			       ? rec.status
			       : prec_fail(err, PREC_ERROR_SYSTEM,
					   "%s is no longer where rec began it", line->rec.output);
	if (!answer(line, err))
		return rec.status;
	say_error(err);
	return rec.status ? rec.status : line->rec.command ? EXIT_OWN_FAILURE : 1;
}
