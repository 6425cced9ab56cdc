/* Rows for programs, as CSV or JSON. They are written as they come, with exact values. */
#pragma once

#include <stdio.h>

#include "tools/perfq/query/scope.h"

/* The rows of one query. If a report has several, each row names its own in a `section` field. */
struct query_result {
	const char *section; /* Or NULL. */
	sqlite3_stmt *statement;
	size_t rows;	/* How many have been written. */
	bool is_report; /* So its last columns, if they begin with _, are only for a table. */
};

/* One header, of every column that any result has, and then all the rows. */
int csv_write(FILE *file, const struct scope *scope, struct query_result *results, size_t count,
	      struct prec_error *err);

/* One array, with an object for each row. */
int json_write(FILE *file, const struct scope *scope, struct query_result *results, size_t count,
	       struct prec_error *err);
