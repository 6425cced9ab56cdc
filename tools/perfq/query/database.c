/* Opens databases. They come from other people, so their views run without trust. */
#include "tools/perfq/query/database.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define APPLICATION_ID 1345475409 /* "P2SQ" */
#define SCHEMA_VERSION 1
#define BUSY_TIMEOUT_MS 60000 /* How long to wait for an append to finish. */

/* Reports look rows up all over the file and sort millions of them: 128 MB of cache pays. */
static const char settings[] = "PRAGMA cache_size = -131072; PRAGMA mmap_size = 2147418112;"
			       "PRAGMA threads = 4; BEGIN";

static int fail_foreign(const char *path, struct prec_error *err)
{
	return prec_fail(
		err, PREC_ERROR_MALFORMED,
		"%s is not a database made by perf2sql; if it is a recording, convert it first:"
		" perf2sql %s",
		path, path);
}

int database_fail(sqlite3 *db, const char *path, struct prec_error *err)
{
	switch (sqlite3_errcode(db)) {
	case SQLITE_NOMEM:
		return prec_fail_memory(err);
	case SQLITE_NOTADB:
		return fail_foreign(path, err);
	case SQLITE_CORRUPT:
		return prec_fail(err, PREC_ERROR_MALFORMED,
				 "%s is damaged (%s); convert the recording again", path,
				 sqlite3_errmsg(db));
	case SQLITE_FULL:
		return prec_fail(err, PREC_ERROR_LIMIT,
				 "no space left to sort in; set SQLITE_TMPDIR to a larger folder");
	case SQLITE_CANTOPEN:
		return prec_fail_os(err, sqlite3_system_errno(db), "cannot open %s", path);
	default:
		return prec_fail(err, PREC_ERROR_SYSTEM, "%s: %s", path, sqlite3_errmsg(db));
	}
}

static int read_number(sqlite3 *db, const char *sql, int *ret)
{
	sqlite3_stmt *statement;

	if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK)
		return -1;
	bool found = sqlite3_step(statement) == SQLITE_ROW;

	*ret = sqlite3_column_int(statement, 0);
	return sqlite3_finalize(statement) == SQLITE_OK && found ? 0 : -1;
}

static int connect_to(const char *path, int mode, sqlite3 **db, int *application_id)
{
	if (sqlite3_open_v2(path, db, mode | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
		return -1;
	sqlite3_busy_timeout(*db, BUSY_TIMEOUT_MS);
	sqlite3_db_config(*db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	if (sqlite3_exec(*db, settings, NULL, NULL, NULL) != SQLITE_OK)
		return -1;
	return read_number(*db, "PRAGMA application_id", application_id);
}

/* A writer that was killed leaves a journal, and only another writer may roll that back. */
static int connect_read_only(const char *path, sqlite3 **db, int *application_id)
{
	if (connect_to(path, SQLITE_OPEN_READONLY, db, application_id) == 0)
		return 0;
	if (sqlite3_extended_errcode(*db) != SQLITE_READONLY_ROLLBACK)
		return -1;
	sqlite3_close_v2(*db);
	if (connect_to(path, SQLITE_OPEN_READWRITE, db, application_id))
		return -1;
	sqlite3_close_v2(*db);
	return connect_to(path, SQLITE_OPEN_READONLY, db, application_id);
}

int database_open(const char *path, sqlite3 **ret, struct prec_error *err)
{
	struct stat file;
	int application_id, version;

	*ret = NULL;
	if (strcmp(path, "-") == 0)
		return refuse(err, "a database cannot be read from a pipe; save it to a file");
	if (stat(path, &file))
		return prec_fail(
			err, PREC_ERROR_SYSTEM, "cannot open %s: %s%s", path, strerror(errno),
			errno == ENOENT ? "; perf2sql makes a database from a recording" : "");
	if (!S_ISREG(file.st_mode))
		return prec_fail(err, PREC_ERROR_ARGUMENT,
				 "%s is not a regular file, so it cannot be a database", path);
	if (connect_read_only(path, ret, &application_id) ||
	    read_number(*ret, "PRAGMA user_version", &version))
		return database_fail(*ret, path, err);
	if (application_id != APPLICATION_ID)
		return fail_foreign(path, err);
	if (version > SCHEMA_VERSION)
		return prec_fail(
			err, PREC_ERROR_TOO_NEW,
			"%s needs a newer version of perfq: its schema is version %d, not %d", path,
			version, SCHEMA_VERSION);
	return 0;
}
