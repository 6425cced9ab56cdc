/*
 * `perfq live`: rec begins a new file each second, and each finished one is converted and shown by
 * processes that then end. So nothing grows, however long it runs.
 */
#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "tools/perfq/commands/command_line.h"
#include "tools/perfq/front/screen.h"
#include "tools/perfq/front/session.h"
#include "tools/perfq/input/recording.h"

enum {
	LOOK_EVERY_MS = 40,
	STAMP_DIGITS = 16,
	/* A table is made of so many files at most, if the tables have fallen behind. */
	MAX_FILES = 30,
};

struct live {
	struct session_line *line;
	struct path_text folder, recording;
	char last_stamp[STAMP_DIGITS + 1]; /* Of the files that have been taken. */
	struct child rec;
	struct screen screen;
	unsigned shown;
	bool must_stop;
};

static int start_recorder(struct live *live, struct prec_error *err)
{
	const struct cli_words *words = &live->line->rec_words;
	const char *first[] = {
		"rec", "--switch-output=1s", "-o", live->recording.text, "--switch-max-files", "60"
	};
	size_t count = PREC_COUNT_OF(first) - (live->line->names_output ? 2 : 0);

	return child_start(&live->rec, (struct cli_words){ first, .count = count },
			   (struct cli_words){ words->at + 1, .count = words->count - 1 }, err);
}

/* The paths of the files that have been finished since the last call, oldest first. */
static size_t take_files(struct live *live, struct path_text files[MAX_FILES])
{
	const char *slash = strrchr(live->recording.text, '/');
	const char *base = slash ? slash + 1 : live->recording.text;
	size_t count = 0, length = strlen(base);
	struct dirent **entries = NULL;
	int total = scandir(path_folder(live->recording.text).text, &entries, NULL, versionsort);

	for (int i = 0; i < total; free(entries[i++])) {
		const char *name = entries[i]->d_name;

		if (strncmp(name, base, length) != 0 || name[length] != '.')
			continue;
		const char *stamp = name + length + 1;

		if (strspn(stamp, "0123456789") != STAMP_DIGITS || stamp[STAMP_DIGITS] ||
		    strcmp(stamp, live->last_stamp) <= 0)
			continue;
		if (count == MAX_FILES)
			memmove(files, files + 1, --count * sizeof(*files));
		files[count++] = path_printf("%s.%s", live->recording.text, stamp);
		memcpy(live->last_stamp, stamp, STAMP_DIGITS);
	}
	free(entries);
	return count;
}

static int print_table(struct live *live, const char *database)
{
	struct perfq_options options = live->line->report;
	struct prec_error err;
	char now[32];

	options.input = database;
	options.input_name = "the last second";
	if (options.limit < 0)
		options.limit = screen_rows();
	strftime(now, sizeof(now), "%T", localtime(&(time_t){ time(NULL) }));
	if (options.format == FORMAT_TABLE)
		printf("%s%s%s\n", screen_new_page(live->shown), now,
		       live->screen.takes_keys ? "; q quits" : "");
	fflush(stdout);
	return command_line_run(&options, &err) ? say_failure(&err) : EXIT_SUCCESS;
}

/* Reading DWARF each second would cost more than the program that is watched. */
static int show(struct live *live, const struct path_text *files, size_t count,
		struct prec_error *err)
{
	const char *words[4 + MAX_FILES] = { "--no-inline", "--no-lines", "--instructions=none",
					     "--" };
	const struct path_text database = path_printf("%s/live.db", live->folder.text);
	struct child report;

	for (size_t i = 0; i < count; i++)
		words[4 + i] = files[i].text;
	if (recording_convert(&(struct cli_words){ words, .count = 4 + count }, database.text, err))
		return child_interruption ? 0 : -1;
	if (child_fork(&report, err))
		return -1;
	if (!report.pid)
		_exit(print_table(live, database.text));
	child_wait(&report, -1);
	live->shown++;
	live->must_stop |= report.status > EXIT_USAGE || screen_is_closed();
	unlink(database.text);
	for (size_t i = 0; i < count && !live->line->names_output; i++)
		unlink(files[i].text);
	return 0;
}

static int watch(struct live *live, struct path_text *files, struct prec_error *err)
{
	take_files(live, files);
	if (start_recorder(live, err))
		return -1;
	int result = 0;

	screen_begin(&live->screen, !live->line->rec.command);
	for (bool has_ended = false; !has_ended && !result && !live->must_stop;) {
		has_ended = child_wait(&live->rec, LOOK_EVERY_MS);
		size_t count = take_files(live, files);

		live->must_stop = child_interruption || screen_wants_quit(&live->screen);
		if (count && !live->must_stop)
			result = show(live, files, count, err);
	}
	screen_end(&live->screen);
	if (live->rec.pid)
		kill(live->rec.pid, SIGTERM);
	child_wait(&live->rec, -1);
	return result ? -1 : live->rec.status;
}

int live_session(struct session_line *line, struct prec_error *err)
{
	struct live live = { .line = line };

	if (line->rec.stat || line->rec.overwrite)
		return refuse(
			err,
			"'live' shows samples as they come, and cannot go with --stat or --overwrite");
	if (scratch_create(&live.folder, err))
		return -1;
	live.recording = line->names_output ? path_printf("%s", line->rec.output)
					    : path_printf("%s/live.rec", live.folder.text);
	struct path_text *files = calloc(MAX_FILES, sizeof(*files));
	int status = files ? watch(&live, files, err) : prec_fail_memory(err);

	free(files);
	scratch_remove(live.folder.text);
	return status;
}
