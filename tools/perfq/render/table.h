/* Rows as an aligned table for people: numbers in words, and on a terminal bars and colour. */
#pragma once

#include <stdio.h>

#include "tools/perfq/query/scope.h"
#include "tools/perfq/render/cell.h"

#define MAX_SHOWN_COLUMNS 14

enum column_flag {
	COLUMN_BAR = 1 << 0,	   /* Draw a bar after it, in proportion to the largest value. */
	COLUMN_IF_ANY = 1 << 1,	   /* Leave it out if no row has a value. */
	COLUMN_IF_VARIED = 1 << 2, /* Leave it out if all rows have the same value. */
	COLUMN_DIM = 1 << 3,
	COLUMN_TREE = 1 << 4,  /* Indent it by the result's `depth`. */
	COLUMN_SPARE = 1 << 5, /* Leave it out of a narrow terminal, the last such one first. */
	COLUMN_TOTAL = 1 << 6, /* It gets the bar under --by total. */
	COLUMN_ASIDE = 1 << 7, /* Leave it out of a narrow terminal before the spare ones. */
	COLUMN_STACK = 1 << 8, /* A folded stack, which gets lines of its own below the row. */
};

/* How to show one column of a result. */
struct report_column {
	const char *name;
	const char *heading;
	enum cell_style style;
	unsigned flags;
};

struct table_display {
	FILE *file;
	size_t width; /* Shorten names to fit this; 0 leaves them whole. */
	bool bars, color, unicode;
};

struct text_cell {
	char *text;    /* Printable. */
	double number; /* The value that it was made from, or 0. */
};

struct text_row {
	int depth;  /* The result's `depth`, or 0. */
	bool faint; /* The result's `self_noise` and `total_noise` both hold. */
	struct text_cell cells[];
};

struct text_table {
	struct report_column *columns;
	size_t column_count;
	struct text_row **rows;
	size_t row_count, row_capacity;
	bool period_is_time;
};

/* The position of the result's column @name, or -1. */
int result_column(sqlite3_stmt *statement, const char *name);

/*
 * Read the row that @statement is on, and all that follow. @columns ends with one that has no name;
 * if it is NULL, every column is shown as it is. Call table_free() whether or not this succeeds.
 */
int table_load(struct text_table *table, const struct report_column *columns,
	       const struct scope *scope, sqlite3_stmt *statement, struct prec_error *err);
void table_free(struct text_table *table);

/* Print it. Both may shorten its cells. */
int table_print(struct text_table *table, const struct table_display *display,
		struct prec_error *err);

/* Print its first row as a card: a line for each column that has a value. */
void table_print_card(struct text_table *table, const struct table_display *display);
