/* Opens databases. They come from other people, so their views run without trust. */
#include "tools/perfq/query/database.h"

#include "libformat/schema/migrate.h"
#include "tools/perfq/query/overlay.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define BUSY_TIMEOUT_MS 60000 /* How long to wait for an append to finish. */

/* Each thread sorts as much at a time as the cache holds, and the rest goes to temporary files. */
static const char settings[] =
	"PRAGMA cache_size = -8192; PRAGMA threads = 4; PRAGMA temp.journal_mode = OFF; BEGIN";

static int fail_foreign(const char *path, struct prec_error *err)
{
	return prec_fail(err, PREC_ERROR_MALFORMED,
			 "%s is not a database made by perf2sql, nor a recording", path);
}

int database_fail(sqlite3 *db, const char *path, struct prec_error *err)
{
	if (sqlite3_extended_errcode(db) == SQLITE_READONLY_ROLLBACK)
		return prec_fail(err, PREC_ERROR_SYSTEM,
				 "a write to %s was cut off, and has to be undone: run perfq on it "
				 "once as a user who may write to it",
				 path);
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
		return prec_fail(
			err, PREC_ERROR_LIMIT,
			"no space left for temporary files; set SQLITE_TMPDIR to a larger folder");
	case SQLITE_CANTOPEN:
		return prec_fail_os(err, sqlite3_system_errno(db), "cannot open %s", path);
	default:
		return prec_fail(err, PREC_ERROR_SYSTEM, "%s: %s", path, sqlite3_errmsg(db));
	}
}

static int execute(sqlite3 *db, const char *sql)
{
	return sqlite3_exec(db, sql, NULL, NULL, NULL);
}

static int open_file(const char *path, int mode, sqlite3 **db)
{
	if (sqlite3_open_v2(path, db, mode | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
		return -1;
	sqlite3_busy_timeout(*db, BUSY_TIMEOUT_MS);
	sqlite3_db_config(*db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	return 0;
}

static int connect_to(const char *path, int mode, sqlite3 **db, int *version)
{
	if (open_file(path, mode, db) || execute(*db, settings))
		return -1;
	return migrate_read_version(*db, version) ? -1 : 0;
}

/* A writer that was killed leaves a journal, and only another writer may roll that back. */
static int connect_read_only(const char *path, sqlite3 **db, int *version)
{
	if (connect_to(path, SQLITE_OPEN_READONLY, db, version) == 0)
		return 0;
	if (sqlite3_extended_errcode(*db) != SQLITE_READONLY_ROLLBACK)
		return -1;
	sqlite3_close_v2(*db);
	if (connect_to(path, SQLITE_OPEN_READWRITE, db, version))
		return -1;
	sqlite3_close_v2(*db);
	return connect_to(path, SQLITE_OPEN_READONLY, db, version);
}

/* A change to the copy would be lost without a word. SQLite itself asks to update its schema. */
static int forbid_changes(void *context, int action, const char *first, const char *second,
			  const char *database, const char *trigger)
{
	bool writes = action == SQLITE_INSERT || action == SQLITE_DELETE ||
		      (action == SQLITE_UPDATE && strcmp(first, "sqlite_master") != 0);

	(void)context, (void)second, (void)trigger;
	if (action == SQLITE_ALTER_TABLE)
		return strcmp(first, "main") ? SQLITE_OK : SQLITE_DENY;
	return writes && !strcmp(database, "main") ? SQLITE_DENY : SQLITE_OK;
}

/* A real copy is a file without a name in SQLite's temporary folder, so nothing is left behind. */
static int open_upgraded(sqlite3 *original, const char *path, bool is_overlay, sqlite3 **ret,
			 struct prec_error *err)
{
	int version;

	if (migrate_read_version(original, &version))
		return database_fail(original, path, err);
	if (open_file("", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, ret) ||
	    (is_overlay && !overlay_open(*ret, original)) ||
	    execute(*ret, "PRAGMA journal_mode = OFF") ||
	    (!is_overlay && migrate_copy(*ret, "main", original)) || execute(*ret, "BEGIN"))
		return database_fail(*ret, path, err);
	if (migrate(*ret, path, version, MIGRATE_OURS_ONLY, err))
		return -1;
	if (execute(*ret, "COMMIT") || execute(*ret, settings))
		return database_fail(*ret, path, err);
	sqlite3_set_authorizer(*ret, forbid_changes, NULL);
	return 0;
}

int database_use_copy(sqlite3 **db, const char *path, struct prec_error *err)
{
	sqlite3 *original = *db;
	struct prec_error ignored;

	*db = NULL;
	if (open_upgraded(original, path, true, db, &ignored) == 0)
		return overlay_keep(*db, "kept_original", original) ? prec_fail_memory(err) : 0;
	sqlite3_close_v2(*db);
	*db = NULL;
	int result = open_upgraded(original, path, false, db, err);

	sqlite3_close_v2(original);
	return result;
}

int database_open(const char *path, sqlite3 **ret, struct prec_error *err)
{
	struct stat file;
	int version;

	*ret = NULL;
	if (stat(path, &file))
		return prec_fail(err, PREC_ERROR_SYSTEM, "cannot open %s: %s%s", path,
				 strerror(errno),
				 errno == ENOENT ? "; perfq run COMMAND makes a profile" : "");
	if (!S_ISREG(file.st_mode))
		return prec_fail(err, PREC_ERROR_ARGUMENT,
				 "%s is not a regular file, so it cannot be a database", path);
	if (connect_read_only(path, ret, &version))
		return database_fail(*ret, path, err);
	if (!version)
		return fail_foreign(path, err);
	if (version >= schema_version)
		return migrate_refuse_newer(path, version, "perfq", err);
	say("%s is of an earlier version, so an upgraded copy is read;"
	    " the next perf2sql --append upgrades it for good",
	    path);
	return database_use_copy(ret, path, err);
}

bool database_is_copy(sqlite3 *db)
{
	return !sqlite3_db_readonly(db, "main");
}

bool database_is_nameless(sqlite3 *db)
{
	int is_gone = 0;

	sqlite3_file_control(db, "main", SQLITE_FCNTL_HAS_MOVED, &is_gone);
	return is_gone || database_is_copy(db);
}

/* A reader does, unless there is a write-ahead log. */
static bool keeps_writers_out(sqlite3 *db)
{
	sqlite3_stmt *row = NULL;

	sqlite3_prepare_v2(db, "SELECT 1 FROM pragma_journal_mode WHERE journal_mode <> 'wal'", -1,
			   &row, NULL);
	bool found = sqlite3_step(row) == SQLITE_ROW;

	sqlite3_finalize(row);
	return found;
}

sqlite3 *database_open_twin(sqlite3 *db)
{
	sqlite3 *twin;

	/* If the first still has its name afterwards, both are of one file. */
	if (!open_file(sqlite3_db_filename(db, "main"), SQLITE_OPEN_READONLY, &twin) &&
	    !database_is_nameless(db) && keeps_writers_out(db))
		return twin;
	sqlite3_close_v2(twin);
	return NULL;
}

int database_attach(sqlite3 *db, const char *name, sqlite3 *source, const char *path,
		    struct prec_error *err)
{
	bool is_copy = database_is_nameless(source);
	char *sql = sqlite3_mprintf("ATTACH %Q AS %s", is_copy ? "" : path, name);
	int result = 0;

	if (!sql)
		result = prec_fail_memory(err);
	else if (execute(db, sql) ||
		 (is_copy && !overlay_share(db, name, source) && migrate_copy(db, name, source)))
		result = database_fail(db, path, err);
	sqlite3_free(sql);
	return overlay_keep(db, "kept_attached", source) ? prec_fail_memory(err) : result;
}
