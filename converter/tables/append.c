/* An append: one transaction on the database itself, which makes it a collection. */
#include "converter/tables/internal.h"
#include "libformat/cli/signals.h"
#include "libformat/schema/migrate.h"

#include <semaphore.h>
#include <signal.h>

/* By these an append finds the rows that it shares, without reading the others. */
static const char indexes[] =
	"CREATE INDEX IF NOT EXISTS modules_by_key ON modules (name, build_id);"
	"CREATE INDEX IF NOT EXISTS layouts_by_key ON layouts (module_id);"
	"CREATE INDEX IF NOT EXISTS functions_by_key ON functions (module_id, address, name);"
	"CREATE INDEX IF NOT EXISTS frame_rows_by_key ON frame_rows (function_id, address);"
	"CREATE INDEX IF NOT EXISTS texts_by_key ON texts (text);"
	"CREATE INDEX IF NOT EXISTS stack_node_rows_by_key ON stack_node_rows (parent_id, frame_id);"
	"CREATE INDEX IF NOT EXISTS stack_ends_by_key ON stack_ends (node_id);"
	"CREATE INDEX IF NOT EXISTS count_rows_by_time ON count_rows (time_ns)";

/* Until this much has changed, nothing is written to the file, and readers go on. */
static const char settings[] = "PRAGMA cache_size = -65536; BEGIN IMMEDIATE";

/* Ctrl-C would leave a journal that the file is of no use without. So a thread rolls back first. */
static struct {
	struct database *db;
	pthread_t thread;
	sem_t wake;
	atomic_int signal;
} guard;

static void wake_guard(int number)
{
	guard.signal = number;
	sem_post(&guard.wake);
}

static void *roll_back_on_signal(void *context)
{
	struct database *db = context;

	while (sem_wait(&guard.wake))
		;
	if (!guard.signal)
		return NULL;
	db->is_hurried = true;
	sqlite3_interrupt(db->connection);
	pthread_mutex_lock(&db->connection_lock);
	sqlite3_exec(db->connection, "ROLLBACK", NULL, NULL, NULL);
	signals_die(guard.signal);
	return NULL;
}

static void start_guard(struct database *db)
{
	sem_init(&guard.wake, 0, 0);
	if (pthread_create(&guard.thread, NULL, roll_back_on_signal, db))
		return;
	guard.db = db;
	signals_replace(signals_die, wake_guard);
}

void append_end(struct database *db)
{
	if (!db->is_in_place || !db->connection)
		return;
	pthread_mutex_lock(&db->connection_lock);
	sqlite3_exec(db->connection, "ROLLBACK", NULL, NULL, NULL);
	/* After a failed write, it takes a reader to play the journal back. */
	db->is_hurried = true;
	sqlite3_exec(db->connection, "PRAGMA user_version", NULL, NULL, NULL);
	pthread_mutex_unlock(&db->connection_lock);
	if (!guard.db)
		return;
	signals_replace(wake_guard, signals_die);
	sem_post(&guard.wake);
	pthread_join(guard.thread, NULL);
	guard.db = NULL;
}

static int fail_foreign(const struct database *db, struct prec_error *err)
{
	prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
		       "cannot append to %s: it is not a database that perf2sql made",
		       db->output.path);
	return advise_other_output(err);
}

/* An empty file may have been made ahead, to give it a mode or a journal mode. */
static int prepare_schema(struct database *db, struct prec_error *err)
{
	sqlite3 *connection = db->connection;
	int version, code = sqlite3_exec(connection, settings, NULL, NULL, NULL);
	int64_t has_objects;

	if (code == SQLITE_NOTADB)
		return fail_foreign(db, err);
	if (code || migrate_read_version(connection, &version))
		return sql_fail(db, connection, "append to", err);
	if (version)
		return migrate_refuse_newer(db->output.path, version, "perf2sql", err)
			       ? -1
			       : migrate(connection, db->output.path, version, MIGRATE_ALL, err);
	if (sql_each(db, sql_take_integer, &has_objects, err, "SELECT count(*) FROM sqlite_master"))
		return -1;
	return has_objects ? fail_foreign(db, err) : sql_run(db, err, "%s", schema_script);
}

int append_begin(struct database *db, struct prec_error *err)
{
	if (connection_open(db, db->output.target.text, &db->connection, err))
		return -1;
	pthread_mutex_lock(&db->connection_lock);
	start_guard(db);
	int result = prepare_schema(db, err);

	pthread_mutex_unlock(&db->connection_lock);
	return result ? -1 : sql_run(db, err, "%s", indexes);
}

int append_finish(struct database *db, struct prec_error *err)
{
	if (!db->is_in_place && sql_run(db, err, "%s", indexes))
		return -1;
	return sql_run(
		db, err,
		"INSERT OR IGNORE INTO bookkeeping (key, value) VALUES ('is_collection', 1)");
}
