/*
 * Running SQL on the database being made, for the files in tables/.
 *
 * Each call first waits until all rows added so far are written, so these are for the beginning
 * and the end of a recording, not for each sample.
 */
#pragma once

#include "converter/tables/table.h"

/* Run statements. @format is that of sqlite3_mprintf(): %Q quotes text, and "%w" a name. */
int sql_run(struct database *db, struct prec_error *err, const char *format, ...);

/* Takes a row, whose text is VALUE_TEXT and ends in a NUL. It must not use the database. */
typedef int sql_row_fn(void *context, const struct value *row, struct prec_error *err);

/* Write every row that has been added, and leave the file to SQLite. */
int tables_flush(struct database *db, struct prec_error *err);

/* Run one query, stopping at the first row for which @take fails. */
#define sql_each(db, take, context, err, ...) \
	(tables_flush(db, err) ? -1 : sql_each_now(db, take, context, err, __VA_ARGS__))

/* The same without the wait: the writer is paused, and the query reads no unfinished table. */
int sql_each_now(struct database *db, sql_row_fn *take, void *context, struct prec_error *err,
		 const char *format, ...);

struct sqlite3_stmt;

/*
 * Run @sql with @count parameters, and set *@ret to the integer that it first selects, or to 0. It
 * does not wait, so it is for rows that were there before the recording, at a time when no pages
 * are being written. *@kept is NULL at first, and holds the statement for as long as @db lasts.
 */
int sql_find(struct database *db, struct sqlite3_stmt **kept, const char *sql,
	     const struct value *values, size_t count, int64_t *ret, struct prec_error *err);

/* Sets the int64_t at @context to the row's first column, or to 0 if that is no integer. */
sql_row_fn sql_take_integer;
