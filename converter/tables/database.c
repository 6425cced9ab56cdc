/*
 * The database's file, from creation to its name.
 *
 * Conversions that share an output take turns by a lock on NAME.lock: one that appends for its
 * whole run, so that no recording is lost, and any other while it renames.
 */
#include "converter/tables/internal.h"

#include "libformat/cli/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

/* Whoever may write the database may take turns at it. */
static void share_lock(int fd, const char *database)
{
	struct stat st;

	if (stat(database, &st) == 0 && fchown(fd, -1, st.st_gid) == 0)
		fchmod(fd, (st.st_mode & 0666) | 0600);
}

static int lock_output(struct database *db, struct prec_error *err)
{
	const char *path = db->lock_path.text;

	db->lock_path = path_printf("%s.lock", db->output.target.text);
	/* Its holder removes the file, so the lock counts only if the name still leads to it. */
	for (;;) {
		struct stat held;
		int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		if (fd >= 0)
			share_lock(fd, db->output.target.text);
		else if (errno == EEXIST &&
			 (fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW)) < 0 && errno == ENOENT)
			continue;
		if (fd < 0)
			return prec_fail_os(err, errno, "cannot create %s", path);
		if (flock(fd, LOCK_EX | LOCK_NB) && db->options.append)
			say("waiting for another perf2sql, which is writing %s", db->output.path);
		if (flock(fd, LOCK_EX) || fstat(fd, &held)) {
			prec_error_set(err, PREC_ERROR_SYSTEM, errno, "cannot lock %s", path);
			close(fd);
			return -1;
		}
		if (path_leads_to(path, &held)) {
			db->lock_fd = fd;
			/* One with something in it is not ours. */
			db->owns_lock_file = !held.st_size;
			if (db->owns_lock_file)
				signals_remove_file(path);
			return 0;
		}
		close(fd);
	}
}

/* The file is thrown away on any failure, and synced once at the end. */
static int create_file(struct database *db, struct prec_error *err)
{
	if (output_create(&db->output, err) ||
	    connection_open(db, db->output.temp_path.text, &db->connection, err))
		return -1;
	if (sqlite3_exec(
		    db->connection,
		    "PRAGMA auto_vacuum = NONE; PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF",
		    NULL, NULL, NULL))
		return sql_fail(db, db->connection, "write", err);
	db->pages = (struct page_file){ .fd = db->output.fd, .path = db->output.path };
	db->may_write_pages = !db->options.plain_inserts;
	return sql_run(db, err, "%s", schema_script);
}

static int open_file(struct database *db, struct prec_error *err)
{
	if (output_locate(&db->output, db->options.path, OUTPUT_NAMED | OUTPUT_DATABASE, err) ||
	    (db->options.append ? lock_output(db, err) : previous_check(db, false, err)))
		return -1;
	db->is_in_place = db->options.append && access(db->output.target.text, F_OK) == 0;
	return db->is_in_place ? append_begin(db, err) : create_file(db, err);
}

int database_create(const struct database_options *options, struct database **ret,
		    struct prec_error *err)
{
	struct database *db = calloc(1, sizeof(*db));

	if (!db)
		return prec_fail_memory(err);
	db->options = *options;
	db->lock_fd = -1;
	db->epoch = 1;
	db->connection_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	if (tables_open(db, err) || open_file(db, err)) {
		database_destroy(db);
		return -1;
	}
	if (options->threaded)
		writer_start(db);
	*ret = db;
	return 0;
}

bool database_is_threaded(const struct database *db)
{
	return db->options.threaded;
}

static int take_name(struct database *db, struct prec_error *err)
{
	/* The slow part of the sync is over before the lock is taken. */
	if (pages_await_sync(&db->pages, err))
		return -1;
	if (fdatasync(db->output.fd))
		return prec_fail_os(err, errno, "cannot write %s", db->output.path);
	if (db->lock_fd < 0 && lock_output(db, err))
		return -1;
	if (previous_check(db, true, err) || previous_make_way(db, err))
		return -1;
	return output_commit(&db->output, err);
}

int database_commit(struct database *db, uint64_t *size, struct prec_error *err)
{
	if ((db->options.append && append_finish(db, err)) ||
	    sql_each(db, sql_take_integer, size, err,
		     "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size") ||
	    sql_run(db, err, "COMMIT"))
		return -1;
	return db->is_in_place ? 0 : take_name(db, err);
}

void database_destroy(struct database *db)
{
	if (!db)
		return;
	writer_stop(db);
	pages_await_sync(&db->pages, &(struct prec_error){ 0 });
	append_end(db);
	tables_destroy(db);
	for (sqlite3_stmt *left;
	     db->connection && (left = sqlite3_next_stmt(db->connection, NULL));)
		sqlite3_finalize(left);
	sqlite3_close(db->connection);
	prec_buf_free(&db->pages.run);
	output_close(&db->output);
	if (db->owns_lock_file) {
		signals_forget_file(db->lock_path.text);
		unlink(db->lock_path.text);
	}
	if (db->lock_fd >= 0)
		close(db->lock_fd);
	free(db);
}
