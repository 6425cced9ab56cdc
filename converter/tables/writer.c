/*
 * The last stage of the pipeline: takes batches of rows from a bounded queue, and writes them as
 * pages or by INSERT. Batches are written in the order given, so the file does not depend on
 * whether this has a thread. After a failure the rest are dropped.
 */
#include "converter/tables/internal.h"
#include "libformat/base/thread.h"

#include <stdlib.h>

enum {
	/* Many rows in one statement spare SQLite most of its work for each. */
	ROWS_PER_INSERT = 64,
	MAX_VARIABLES = 999,
	/* Waking the thread is a system call, so it is done once for several batches. */
	WAKING_BACKLOG = 4,
};

static int give_file_to_pages(struct database *db, struct prec_error *err)
{
	if (db->pages_have_file)
		return 0;
	if (!sqlite3_get_autocommit(db->connection) &&
	    sqlite3_exec(db->connection, "COMMIT", NULL, NULL, NULL))
		return sql_fail(db, db->connection, "write", err);
	db->pages_have_file = true;
	return pages_acquire(&db->pages, err);
}

static int give_file_to_sqlite(struct database *db, struct prec_error *err)
{
	if (db->is_in_place)
		return 0;
	if (db->pages_have_file && pages_release(&db->pages, err))
		return -1;
	db->pages_have_file = false;
	if (sqlite3_get_autocommit(db->connection) &&
	    sqlite3_exec(db->connection, "BEGIN", NULL, NULL, NULL))
		return sql_fail(db, db->connection, "write", err);
	return 0;
}

static int write_pages(struct table_sink *table, const struct prec_buf *rows, size_t *position,
		       struct prec_error *err)
{
	struct table_target *target = &table->target;
	struct page_file *pages = &table->db->pages;

	if (give_file_to_pages(table->db, err) ||
	    (!target->tree && btree_open(pages, target->root, &target->tree, err)) ||
	    (target->index_root && !target->index &&
	     btree_open(pages, target->index_root, &target->index, err)))
		return -1;
	return rows_write_pages(table, rows, position, err);
}

static int prepare_insert(struct table_sink *table, size_t row_count, sqlite3_stmt **ret,
			  struct prec_error *err)
{
	sqlite3 *connection = table->db->connection;
	sqlite3_str *text = sqlite3_str_new(connection);

	sqlite3_str_appendf(text, "INSERT OR FAIL INTO \"%w\" (%s) VALUES ", table->name,
			    (const char *)table->inserted_names.data);
	for (size_t row = 0; row < row_count; row++) {
		sqlite3_str_appendall(text, row ? ",(?" : "(?");
		for (size_t column = 1; column < table->inserted_count; column++)
			sqlite3_str_appendall(text, ",?");
		sqlite3_str_appendall(text, ")");
	}
	char *sql = sqlite3_str_finish(text);

	if (!sql)
		return prec_fail_memory(err);
	int code = sqlite3_prepare_v2(connection, sql, -1, ret, NULL);

	sqlite3_free(sql);
	return code ? sql_fail(table->db, connection, "write", err) : 0;
}

static int insert(struct table_sink *table, sqlite3_stmt **statement, const struct value *values,
		  size_t row_count, struct prec_error *err)
{
	int code = SQLITE_OK;

	if (!*statement && prepare_insert(table, row_count, statement, err))
		return -1;
	for (size_t i = 0; !code && i < row_count * table->inserted_count; i++)
		code = sql_bind(*statement, (int)i + 1, &values[i]);
	if (!code)
		sqlite3_step(*statement);
	if (code || sqlite3_reset(*statement))
		return sql_fail(table->db, table->db->connection, "write", err);
	return 0;
}

static int write_inserts(struct table_sink *table, const struct prec_buf *rows, size_t position,
			 struct prec_error *err)
{
	size_t columns = table->inserted_count, held = 0;
	size_t many = columns * ROWS_PER_INSERT <= MAX_VARIABLES
			      ? ROWS_PER_INSERT
			      : (columns < MAX_VARIABLES ? MAX_VARIABLES / columns : 1);

	if (writer_finish_table(table, err) || give_file_to_sqlite(table->db, err))
		return -1;
	struct value *values = calloc(many * columns, sizeof(*values));
	int result = values ? 0 : prec_fail_memory(err);

	while (!result && position < rows->size) {
		struct value room[MAX_INTEGERS];
		size_t count;
		const struct value *row = rows_next(rows, &position, &count, room);

		for (size_t i = 0; i < columns; i++)
			values[held * columns + i] =
				table->inserted[i] < count ? row[table->inserted[i]] : value_null();
		if (++held == many) {
			result = insert(table, &table->target.insert_many, values, many, err);
			held = 0;
		}
	}
	for (size_t i = 0; !result && i < held; i++)
		result = insert(table, &table->target.insert_one, values + i * columns, 1, err);
	free(values);
	return result;
}

static int write_batch(struct row_batch *batch, struct prec_error *err)
{
	struct table_sink *table = batch->table;
	struct database *db = table->db;
	const struct prec_buf *rows = batch->finish ? &db->finished : &batch->rows;
	size_t position = 0;

	db->finished.size = 0;
	if (batch->finish)
		batch->finish(prec_buf_bytes(&batch->rows), &db->finished);
	if (db->finished.failed)
		return prec_fail_memory(err);
	pthread_mutex_lock(&db->connection_lock);
	int result = table->as_pages ? write_pages(table, rows, &position, err) : 0;

	if (!result && position < rows->size) {
		table->as_pages = false;
		result = write_inserts(table, rows, position, err);
	}
	pthread_mutex_unlock(&db->connection_lock);
	return result;
}

static void *run(void *argument)
{
	struct row_writer *writer = argument;

	prec_thread_begin("write");
	pthread_mutex_lock(&writer->lock);
	while (!writer->stop && !writer->failed) {
		if (writer->written == writer->submitted) {
			pthread_cond_wait(&writer->changed, &writer->lock);
			continue;
		}
		struct row_batch *batch = &writer->queue[writer->written % WRITER_QUEUE_LENGTH];

		pthread_mutex_unlock(&writer->lock);
		int result = write_batch(batch, &writer->error);

		pthread_mutex_lock(&writer->lock);
		writer->failed = result != 0;
		writer->written++;
		pthread_cond_signal(&writer->changed);
	}
	pthread_mutex_unlock(&writer->lock);
	return NULL;
}

void writer_start(struct database *db)
{
	struct row_writer *writer = &db->writer;

	writer->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	writer->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	writer->is_running = pthread_create(&writer->thread, NULL, run, writer) == 0;
}

void writer_stop(struct database *db)
{
	struct row_writer *writer = &db->writer;

	if (writer->is_running) {
		pthread_mutex_lock(&writer->lock);
		writer->stop = true;
		pthread_cond_signal(&writer->changed);
		pthread_mutex_unlock(&writer->lock);
		pthread_join(writer->thread, NULL);
		writer->is_running = false;
	}
	for (size_t i = 0; i < WRITER_QUEUE_LENGTH; i++)
		prec_buf_free(&writer->queue[i].rows);
}

/* Wait until at most @backlog batches are unwritten. */
static int wait_for(struct row_writer *writer, uint64_t backlog, struct prec_error *err)
{
	if (!writer->is_running)
		return 0;
	pthread_mutex_lock(&writer->lock);
	while (!writer->failed && writer->submitted - writer->written > backlog) {
		pthread_cond_signal(&writer->changed);
		pthread_cond_wait(&writer->changed, &writer->lock);
	}
	bool failed = writer->failed;

	pthread_mutex_unlock(&writer->lock);
	if (failed)
		*err = writer->error;
	return failed ? -1 : 0;
}

int writer_submit(struct table_sink *table, struct prec_error *err)
{
	struct row_writer *writer = &table->db->writer;

	if (!table->rows.size)
		return 0;
	if (wait_for(writer, WRITER_QUEUE_LENGTH - 1, err))
		return -1;
	struct row_batch *batch = &writer->queue[writer->submitted % WRITER_QUEUE_LENGTH];
	struct prec_buf spare = batch->rows;

	*batch = (struct row_batch){ table, table->rows, table->finish };
	table->rows = spare;
	table->rows.size = 0;
	if (!writer->is_running)
		return write_batch(batch, err);
	pthread_mutex_lock(&writer->lock);
	if (++writer->submitted - writer->written >= WAKING_BACKLOG)
		pthread_cond_signal(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	return 0;
}

int writer_pause(struct database *db, struct prec_error *err)
{
	return wait_for(&db->writer, 0, err) ? -1 : give_file_to_sqlite(db, err);
}

int writer_finish_table(struct table_sink *table, struct prec_error *err)
{
	struct table_target *target = &table->target;

	if (!target->tree)
		return 0;
	if (give_file_to_pages(table->db, err) || btree_finish(target->tree, err) ||
	    (target->index && btree_finish(target->index, err)))
		return -1;
	writer_drop_target(target);
	return 0;
}

void writer_drop_target(struct table_target *target)
{
	btree_destroy(target->tree);
	btree_destroy(target->index);
	sqlite3_finalize(target->insert_one);
	sqlite3_finalize(target->insert_many);
	*target = (struct table_target){ .root = target->root,
					 .index_root = target->index_root,
					 .last = target->last };
}
