/*
 * What the files that make up the database share.
 *
 * The connection, the pages and each table's `target` belong to the writer's thread while it has
 * batches, and to the converting thread from writer_pause() until it submits the next one. In an
 * append, which writes no pages, sql_find() and a signal use the connection in between, by its
 * lock.
 */
#pragma once

#include "converter/tables/database.h"
#include "converter/tables/packed.h"
#include "converter/tables/pages.h"
#include "converter/tables/twins.h"
#include "libformat/base/map.h"
#include "libformat/base/thread.h"
#include "libformat/cli/output.h"

#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>

/* The last row of a table that goes as pages. */
struct last_row {
	int64_t rowid, key;
	bool has_key;
};

/* The writer's side of a table. */
struct table_target {
	uint32_t root, index_root; /* The second is 0 if it has no index. */
	struct btree *tree, *index;
	struct last_row last;
	sqlite3_stmt *insert_one, *insert_many;
};

struct table_column {
	unsigned accepted;     /* A bit for each type that it stores unconverted. */
	struct value fallback; /* Its default. */
};

struct table_sink {
	struct prec_buf rows;	      /* The batch being filled. */
	rows_finisher *finish;	      /* If that holds drafts. */
	char apart[CACHE_LINE_BYTES]; /* That changes with each row, while the writer reads the
					 rest. */

	struct database *db;
	const char *name;
	const struct schema_table *schema; /* NULL for a tracepoint's. */
	/* The value of db->epoch when the members below were read from the database. */
	uint64_t epoch;
	size_t column_count;
	struct table_column *columns;
	size_t column_capacity;
	struct prec_intern default_texts;
	bool as_pages; /* Until the writer comes to a row that only INSERT can place. */
	bool is_keyed, is_indexed;
	size_t defaulted_count; /* The columns after so many have no defaults. */
	size_t id_column;	/* The rowid's alias, if it `is_keyed`. */
	uint32_t null_defaults; /* A bit for each of the first columns that has no other. */
	/* The columns that INSERT fills: their names with commas, and their places in a row. */
	struct prec_buf inserted_names;
	size_t *inserted, inserted_count, inserted_capacity;
	size_t key_column; /* The one that the index is on. */

	struct table_target target;
};

struct row_batch {
	struct table_sink *table;
	struct prec_buf rows;
	rows_finisher *finish;
};

enum {
	WRITER_QUEUE_LENGTH = 16,
	LOCK_PATIENCE_SECONDS = 30,
};

struct row_writer {
	bool is_running;
	pthread_t thread;
	pthread_mutex_t lock; /* Guards the counters and flags, but not the batches between them. */
	pthread_cond_t changed;
	struct row_batch queue[WRITER_QUEUE_LENGTH];
	uint64_t submitted, written;
	bool stop, failed;
	struct prec_error error;
};

struct database {
	struct database_options options;
	sqlite3 *connection;
	pthread_mutex_t connection_lock;
	bool is_in_place; /* The connection is to the user's file, and not to a new one. */
	struct output output;
	struct page_file pages;
	bool may_write_pages, pages_have_file;
	struct row_writer writer;

	struct prec_intern table_names;
	struct table_sink **tables; /* Numbered as their names are. */
	size_t table_count, table_capacity;
	uint64_t epoch; /* Rises with each statement that may have changed a table. */
	char apart[CACHE_LINE_BYTES];
	struct prec_buf finished, record, scratch; /* The writer's. */

	sqlite3_stmt *clues[CLUE_KINDS];

	struct path_text lock_path;
	int lock_fd;
	bool owns_lock_file;
	uint64_t waited_ns;	/* For other programs' locks. */
	atomic_bool is_hurried; /* It does not wait for them. */
};

/* Close *@ret even if this fails. */
int connection_open(struct database *db, const char *path, sqlite3 **ret, struct prec_error *err);

/* Open the output itself and begin the transaction, in this version's schema. */
int append_begin(struct database *db, struct prec_error *err);
/* Make the database a collection, whether it is new or not. */
int append_finish(struct database *db, struct prec_error *err);
/* Roll back what was not committed. */
void append_end(struct database *db);

/* Fail if the output is a collection. Only the check that @is_final waits for locks. */
int previous_check(struct database *db, bool is_final, struct prec_error *err);

/* Before the output takes its name: move the journals, and a NAME.old that has to be kept. */
int previous_make_way(struct database *db, struct prec_error *err);

/* The value's text must be VALUE_TEXT. Gives SQLite's code. */
int sql_bind(sqlite3_stmt *statement, int number, const struct value *value);

/* Report the connection's last error, from @action ("write", "read") on the database. */
int sql_fail(const struct database *db, sqlite3 *connection, const char *action,
	     struct prec_error *err);

/* Make the sinks for the tables of the schema, which thus have the numbers of their ids. */
int tables_open(struct database *db, struct prec_error *err);
void tables_destroy(struct database *db);

/*
 * The values of the row at *@position, which is moved past it. They are in the batch, or else in
 * @room.
 */
struct value *rows_next(const struct prec_buf *rows, size_t *position, size_t *count,
			struct value room[MAX_INTEGERS]);

/* Write the rows from *@position on as pages, and move it on, as far as that can be done. */
int rows_write_pages(struct table_sink *table, const struct prec_buf *rows, size_t *position,
		     struct prec_error *err);

/* Without a thread, each batch is written as it is submitted. */
void writer_start(struct database *db);
void writer_stop(struct database *db);

/* Hand over the table's batch, and give it an empty one. */
int writer_submit(struct table_sink *table, struct prec_error *err);

/* Wait for all batches, and leave the file to SQLite, in a transaction. */
int writer_pause(struct database *db, struct prec_error *err);

/* Finish the table's b-trees, so that SQLite may touch it. The writer must be idle. */
int writer_finish_table(struct table_sink *table, struct prec_error *err);
void writer_drop_target(struct table_target *target);
