#include "tools/perfq/query/input.h"

#include <unistd.h>

#include "tools/perfq/input/child.h"
#include "tools/perfq/input/recording.h"
#include "tools/perfq/query/database.h"

const char *input_default(void)
{
	static const char *const names[] = { "perf.db", "perf.rec", "perf.data" };

	for (size_t i = 0; i < PREC_COUNT_OF(names); i++)
		if (!access(names[i], F_OK))
			return names[i];
	return names[0];
}

int input_open(const char *path, sqlite3 **ret, struct prec_error *err)
{
	struct path_text folder;

	if (!is_recording(path))
		return database_open(path, ret, err);
	if (scratch_create(&folder, err))
		return -1;
	const struct path_text database = path_printf("%s/perf.db", folder.text);
	const struct cli_words words = { (const char *[]){ "-i", path }, .count = 2 };
	bool failed = recording_convert(&words, database.text, err) ||
		      database_open(database.text, ret, err);

	scratch_remove(folder.text);
	child_heed_interruption();
	return failed ? -1 : 0;
}

static bool is_later(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* Writing to a database makes it newer, so a @size that is not 0 is compared too. */
static bool warn_of(const char *recording, int64_t size, const char *database)
{
	struct stat ours, theirs;

	if (stat(database, &ours) || stat(recording, &theirs) || !is_recording(recording) ||
	    S_ISFIFO(theirs.st_mode) ||
	    !(is_later(theirs.st_mtim, ours.st_mtim) ||
	      (size && S_ISREG(theirs.st_mode) && size != theirs.st_size)))
		return false;
	say_always("warning: %s is newer than what %s has; for its answer, run: perf2sql %s -o %s",
		   recording, database, path_for_shell(recording).text,
		   path_for_shell(database).text);
	return true;
}

int input_warn_if_stale(const struct scope *scope, struct prec_error *err)
{
	static const char inputs[] =
		"SELECT path, size * (format = 'rec' AND (SELECT count(*) FROM recordings) = 1)"
		" FROM recordings WHERE path <> '-' ORDER BY id DESC";
	const char *path = scope->path, *dot = strrchr(path, '.');
	int stem = dot && !strcmp(dot, ".db") ? (int)(dot - path) : (int)strlen(path);
	sqlite3_stmt *row;

	if (is_recording(path) || warn_of(path_printf("%.*s.rec", stem, path).text, 0, path) ||
	    warn_of(path_printf("%.*s.data", stem, path).text, 0, path))
		return 0;
	int more = scope_first_row(scope, inputs, NULL, &row, err);

	for (; more > 0; more = scope_step(scope, row, err)) {
		const char *input = (const char *)sqlite3_column_text(row, 0);
		const struct path_text beside =
			*input == '/' || !strchr(path, '/')
				? path_printf("%s", input)
				: path_printf("%s/%s", path_folder(path).text, input);

		if (warn_of(beside.text, sqlite3_column_int64(row, 1), path))
			break;
	}
	sqlite3_finalize(row);
	return more < 0 ? -1 : 0;
}
