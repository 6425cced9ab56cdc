/* The database that a new one takes the place of, and the one before that. */
#include "converter/tables/internal.h"
#include "libformat/schema/migrate.h"

#include <errno.h>
#include <unistd.h>

enum database_worth {
	WORTH_REPLACING,
	/* It cannot be read, or is from before collections were marked. */
	WORTH_UNKNOWN,
	WORTH_KEEPING,
};

static int take_truth(void *context, int count, char **values, char **names)
{
	(void)count, (void)names;
	*(bool *)context = *values[0] == '1';
	return 0;
}

static int read_worth(sqlite3 *connection, enum database_worth *ret)
{
	bool is_so = false;
	int version, code = migrate_read_version(connection, &version);

	if (code || !version)
		return code;
	code = sqlite3_exec(
		connection,
		version == 1 ? "SELECT count(*) > 1 FROM recordings"
			     : "SELECT count(*) > 0 FROM bookkeeping WHERE key = 'is_collection'",
		take_truth, &is_so, NULL);
	if (is_so)
		*ret = version == 1 ? WORTH_UNKNOWN : WORTH_KEEPING;
	return code;
}

static int judge(struct database *db, const char *path, enum database_worth *ret,
		 struct prec_error *err)
{
	sqlite3 *connection = NULL;

	*ret = access(path, R_OK) && errno == EACCES ? WORTH_UNKNOWN : WORTH_REPLACING;
	if (*ret || access(path, F_OK))
		return 0;
	int result = connection_open(db, path, &connection, err);
	int code = result ? SQLITE_OK : read_worth(connection, ret);

	if (code == SQLITE_NOMEM || (code == SQLITE_BUSY && !db->is_hurried))
		result = sql_fail(db, connection, "replace", err);
	else if (code && file_is_database(path))
		*ret = WORTH_UNKNOWN;
	sqlite3_close(connection);
	return result;
}

int previous_check(struct database *db, bool is_final, struct prec_error *err)
{
	enum database_worth worth = WORTH_REPLACING;

	db->is_hurried = !is_final;
	int result = db->options.replace ? 0 : judge(db, db->output.target.text, &worth, err);

	db->is_hurried = false;
	if (!result && is_final && worth == WORTH_UNKNOWN)
		say("%s may be a collection, and is kept as %s.old; --append adds to one",
		    db->output.path, db->output.target.text);
	if (result || worth != WORTH_KEEPING)
		return result;
	prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
		       "%s is a collection that has been appended to, and is not replaced",
		       db->output.path);
	return advise(err, "add to it with --append, name another output with -o, or "
			   "begin anew with --replace");
}

/* SQLite would apply a journal to whatever database has its name, so it moves along with its own.
 */
static const char *const journals[] = { "-journal", "-wal", "-shm" };

static int move_journals(const char *from, const char *to, struct prec_error *err)
{
	for (size_t i = 0; i < PREC_COUNT_OF(journals); i++) {
		struct path_text journal = path_printf("%s%s", from, journals[i]);
		struct path_text moved = path_printf("%s%s", to, journals[i]);

		unlink(moved.text);
		if (rename(journal.text, moved.text) && errno != ENOENT)
			return prec_fail_os(err, errno, "cannot rename %s", journal.text);
	}
	return 0;
}

/* Those of a database that has gone. */
static int set_journals_aside(const char *path, struct prec_error *err)
{
	for (size_t i = 0; i < PREC_COUNT_OF(journals); i++) {
		struct path_text journal = path_printf("%s%s", path, journals[i]), aside;

		if (path_move_aside(journal.text, journal.text, &aside) && errno != ENOENT)
			return prec_fail_os(err, errno, "cannot rename %s", journal.text);
	}
	return 0;
}

int previous_make_way(struct database *db, struct prec_error *err)
{
	const char *path = db->output.target.text;
	struct path_text old = path_printf("%s.old", path), aside;
	enum database_worth worth;

	if (protect_check_name(db->output.path, path, true, err))
		return -1;
	if (access(path, F_OK))
		return set_journals_aside(path, err);
	if (judge(db, old.text, &worth, err))
		return -1;
	if (worth != WORTH_REPLACING) {
		if (path_move_aside(old.text, old.text, &aside))
			return prec_fail_os(err, errno, "cannot rename %s", old.text);
		say("%s may be a collection, and is now %s", old.text, aside.text);
		if (move_journals(old.text, aside.text, err))
			return -1;
	}
	return move_journals(path, old.text, err);
}
