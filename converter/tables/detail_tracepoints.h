/* The tp_* tables: naming them, making them, and widening them for another kernel's format. */
#pragma once

#include "converter/tables/table.h"

enum {
	/* Of one table, over all the formats that share it. */
	TRACEPOINT_MAX_COLUMNS = 512,
};

struct tracepoint_column {
	const char *name;
	const char *type; /* "INTEGER", "TEXT" or "BLOB" */
	size_t position;  /* Receives its place in a row, where sample_id is 0. */
};

/*
 * Give @tracepoint ("system:name") a table with a column for each of @columns, or find the one
 * that it has. @ret receives the table's name, for the caller to free.
 *
 * Returns 1, 0 if the table would pass TRACEPOINT_MAX_COLUMNS, or -1.
 */
int tracepoint_table_prepare(struct database *db, const char *tracepoint,
			     struct tracepoint_column *columns, size_t count, char **ret,
			     struct prec_error *err);
