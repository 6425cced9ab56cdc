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

/* Run one query, stopping at the first row for which @take fails. */
int sql_each(struct database *db, sql_row_fn *take, void *context, struct prec_error *err,
	     const char *format, ...);

/* The first column of a query's first row; 0 if that is NULL, or if there is none. */
int sql_integer(struct database *db, int64_t *ret, struct prec_error *err, const char *format, ...);
