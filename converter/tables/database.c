/*
 * The database's file, from creation to its name.
 *
 * Conversions that share an output take turns by a lock on NAME.lock: one that appends for its
 * whole run, so that no recording is lost, and any other while it renames.
 */
#include "converter/tables/internal.h"
#include "libformat/schema/migrate.h"

#include "libformat/cli/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	BUSY_MILLISECONDS = 10000
};

static int lock_output(struct database *db, struct prec_error *err)
{
	if (asprintf(&db->lock_path, "%s.lock", db->output.path) < 0) {
		db->lock_path = NULL;
		return prec_fail_memory(err);
	}
	/* Its holder removes the file, so the lock counts only if the name still leads to it. */
	for (;;) {
		struct stat held, named;
		int fd = open(db->lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

		if (fd < 0)
			return prec_fail_os(err, errno, "cannot create %s", db->lock_path);
		if (flock(fd, LOCK_EX) || fstat(fd, &held)) {
			prec_error_set(err, PREC_ERROR_SYSTEM, errno, "cannot lock %s",
				       db->lock_path);
			close(fd);
			return -1;
		}
		if (stat(db->lock_path, &named) == 0 && named.st_ino == held.st_ino) {
			db->lock_fd = fd;
			signals_remove_file(db->lock_path);
			return 0;
		}
		close(fd);
	}
}

static int connect_to(struct database *db, const char *path, sqlite3 **ret, struct prec_error *err)
{
	/* A relative name could be taken for a URI, or for ":memory:". */
	char *plain = sqlite3_mprintf("%s%s", *path == '/' ? "" : "./", path);

	if (!plain)
		return prec_fail_memory(err);
	int code = sqlite3_open_v2(plain, ret, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);

	sqlite3_free(plain);
	if (code)
		return sql_fail(db, *ret, "open", err);
	sqlite3_busy_timeout(*ret, BUSY_MILLISECONDS);
	return 0;
}

static int check_original(struct database *db, int *version, struct prec_error *err)
{
	const char *path = db->output.path;

	if (migrate_read_version(db->original, version))
		return sql_fail(db, db->original, "read", err);
	if (*version)
		return migrate_refuse_newer(path, *version, "perf2sql", err);
	prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
		       "cannot append to %s: it is not a database that perf2sql made", path);
	prec_error_remedy(err, "name another output with -o");
	return -1;
}

/* SQLite will not copy through the connection that holds the write lock, hence two. */
static int copy_original(struct database *db, int *version, struct prec_error *err)
{
	sqlite3 *source = NULL;

	if (connect_to(db, db->output.path, &db->original, err) || check_original(db, version, err))
		return -1;
	if (sqlite3_exec(db->original, "BEGIN IMMEDIATE", NULL, NULL, NULL))
		return sql_fail(db, db->original, "append to", err);
	int result = connect_to(db, db->output.path, &source, err);

	if (!result && migrate_copy(db->connection, "main", source))
		result = sql_fail(db, db->connection, "copy", err);
	sqlite3_close(source);
	return result;
}

/* The file is thrown away on any failure, and synced once at the end. */
static int turn_journal_off(struct database *db, struct prec_error *err)
{
	if (sqlite3_exec(db->connection, "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF",
			 NULL, NULL, NULL))
		return sql_fail(db, db->connection, "write", err);
	return 0;
}

/* Go on from a copy of the database to append to, in this version's schema. */
static int take_over(struct database *db, struct prec_error *err)
{
	int version;

	/* A copy brings its original's journal mode with it. */
	if (copy_original(db, &version, err) || turn_journal_off(db, err) || writer_pause(db, err))
		return -1;
	return migrate(db->connection, db->output.path, version, MIGRATE_ALL, err);
}

static int open_file(struct database *db, const struct database_options *options,
		     struct prec_error *err)
{
	struct stat st;

	if (output_open(&db->output, options->path, OUTPUT_NAMED | OUTPUT_DATABASE, err) ||
	    (options->append && lock_output(db, err)) ||
	    connect_to(db, db->output.temp_path, &db->connection, err) || turn_journal_off(db, err))
		return -1;
	bool exists = options->append && stat(options->path, &st) == 0 && st.st_size;

	if (exists ? take_over(db, err) : sql_run(db, err, "%s", schema_script))
		return -1;
	return sqlite3_exec(db->connection, "COMMIT", NULL, NULL, NULL)
		       ? sql_fail(db, db->connection, "write", err)
		       : 0;
}

int database_create(const struct database_options *options, struct database **ret,
		    struct prec_error *err)
{
	struct database *db = calloc(1, sizeof(*db));

	if (!db)
		return prec_fail_memory(err);
	db->lock_fd = -1;
	db->epoch = 1;
	if (tables_open(db, err) || open_file(db, options, err)) {
		database_destroy(db);
		return -1;
	}
	db->pages = (struct page_file){ .fd = db->output.fd, .path = db->output.path };
	db->may_write_pages = !options->plain_inserts && pages_can_write(db->output.fd);
	if (options->threaded)
		writer_start(db);
	*ret = db;
	return 0;
}

/* SQLite would apply the previous database's journal to the new one, so it moves along with it. */
static int move_journals(const char *path, struct prec_error *err)
{
	static const char *const suffixes[] = { "-journal", "-wal", "-shm" };

	for (size_t i = 0; i < PREC_COUNT_OF(suffixes); i++) {
		char current[PATH_MAX + 16], old[PATH_MAX + 16];

		snprintf(current, sizeof(current), "%s%s", path, suffixes[i]);
		snprintf(old, sizeof(old), "%s.old%s", path, suffixes[i]);
		if (access(path, F_OK) == 0)
			unlink(old);
		if (rename(current, old) && errno != ENOENT)
			return prec_fail_os(err, errno, "cannot rename %s to %s", current, old);
	}
	return 0;
}

int database_commit(struct database *db, uint64_t *size, struct prec_error *err)
{
	struct stat st;

	if (sql_run(db, err, "COMMIT"))
		return -1;
	/* The slow part of the sync is over before the lock is taken. */
	if (fstat(db->output.fd, &st) || fdatasync(db->output.fd))
		return prec_fail_os(err, errno, "cannot write %s", db->output.path);
	*size = (uint64_t)st.st_size;
	sqlite3_close(db->original);
	db->original = NULL;
	if ((db->lock_fd < 0 && lock_output(db, err)) || move_journals(db->output.path, err))
		return -1;
	return output_commit(&db->output, err);
}

void database_destroy(struct database *db)
{
	if (!db)
		return;
	writer_stop(db);
	tables_destroy(db);
	sqlite3_close(db->connection);
	sqlite3_close(db->original);
	prec_buf_free(&db->pages.run);
	output_close(&db->output);
	if (db->lock_fd >= 0) {
		signals_forget_file(db->lock_path);
		unlink(db->lock_path);
		close(db->lock_fd);
	}
	free(db->lock_path);
	free(db);
}
