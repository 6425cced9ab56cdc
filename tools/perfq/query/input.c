#include "tools/perfq/query/input.h"

#include <glob.h>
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

/* One that is newer than the recording probably has it, and the user has chosen an earlier one. */
static bool has_later_neighbour(const char *database, const struct stat *recording)
{
	bool found = false;
	struct stat other;
	glob_t all;

	if (glob(path_printf("%s/*.db", path_folder(database).text).text, 0, NULL, &all))
		return false;
	for (size_t i = 0; i < all.gl_pathc; i++)
		found |= !stat(all.gl_pathv[i], &other) && !path_leads_to(database, &other) &&
			 is_later(other.st_mtim, recording->st_mtim);
	globfree(&all);
	return found;
}

/*
 * Returns 1 if it has warned of the file at @path, which the database may know as @name. Times
 * alone would mislead, since copying and appending change them. A perf.data is known by its size.
 */
static int warn_of(const struct scope *scope, const char *path, const char *name,
		   struct prec_error *err)
{
	static const char is_behind[] =
		"SELECT 1 WHERE CASE WHEN {uuid} <> '' THEN NOT EXISTS (SELECT * FROM recordings"
		"   WHERE fingerprint LIKE {uuid} || '%' AND (status = 'complete' OR size >= {size}))"
		"  ELSE {is_later} OR {size} NOT IN (SELECT size FROM recordings UNION SELECT sum(size)"
		"   FROM recordings GROUP BY path) END"
		" AND ({is_later} OR {name} IN (SELECT path FROM recordings))";
	struct stat ours, theirs;

	if (stat(scope->path, &ours) || stat(path, &theirs) || S_ISFIFO(theirs.st_mode) ||
	    !is_recording(path) ||
	    (strcmp(recording_database(path).text, scope->path) != 0 &&
	     has_later_neighbour(scope->path, &theirs)))
		return 0;
	const struct path_text uuid = recording_fingerprint(path),
			       size = path_printf("%lld", (long long)theirs.st_size);
	const struct template_variable variables[] = {
		{ "uuid", .text = uuid.text },
		{ "name", .text = name },
		{ "size", .sql = S_ISREG(theirs.st_mode) ? size.text : "NULL" },
		{ "is_later", .sql = is_later(theirs.st_mtim, ours.st_mtim) ? "true" : "false" },
		{ 0 },
	};
	int found = scope_has_row(scope, is_behind, variables, err);

	if (found > 0)
		say_always(
			"warning: %s is newer than what %s has; convert it with perf2sql, or ask it with -i %s",
			path, scope->path, path_for_shell(path).text);
	return found;
}

int input_warn_if_stale(const struct scope *scope, struct prec_error *err)
{
	static const char inputs[] =
		"SELECT path FROM recordings WHERE path <> '-' GROUP BY 1 ORDER BY max(id) DESC";
	const char *path = scope->path, *dot = strrchr(path, '.');
	int stem = dot && !strcmp(dot, ".db") ? (int)(dot - path) : (int)strlen(path), warned = 0;
	sqlite3_stmt *row;

	if (is_recording(path) || strstr(path, ".db.old"))
		return 0;
	for (int i = 0; i < 2 && !warned; i++) {
		const struct path_text namesake =
			path_printf("%.*s.%s", stem, path, i ? "data" : "rec");

		warned = warn_of(scope, namesake.text, namesake.text, err);
	}
	int more = scope_first_row(scope, inputs, NULL, &row, err);

	for (; more > 0 && !warned; more = scope_step(scope, row, err)) {
		const char *input = (const char *)sqlite3_column_text(row, 0);
		const struct path_text beside = path_printf("%s/%s", path_folder(path).text, input);

		warned = warn_of(scope,
				 *input == '/' || !strchr(path, '/') || access(beside.text, F_OK)
					 ? input
					 : beside.text,
				 input, err);
	}
	sqlite3_finalize(row);
	return more < 0 || warned < 0 ? -1 : 0;
}
