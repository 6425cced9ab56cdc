/* One value of a result as text for people. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

enum cell_style {
	STYLE_TEXT,    /* As it is. */
	STYLE_NAME,    /* Can be shortened in the middle; NULL is [unknown]. */
	STYLE_DETAIL,  /* Can be shortened in the middle; NULL is blank. */
	STYLE_SOURCE,  /* Loses its indentation, and can lose its end. */
	STYLE_MESSAGE, /* Wraps. Only for the last column. */
	STYLE_NOISE,   /* 1 is "~", 0 is blank. */

	/* From here on, they align right. */
	STYLE_NUMBER,	      /* As it is. */
	STYLE_ADDRESS,	      /* 0x7f12 */
	STYLE_COUNT,	      /* 12,345 */
	STYLE_REAL,	      /* 12,345.68; NULL is "not counted". */
	STYLE_PERCENT,	      /* 12.3% */
	STYLE_DURATION,	      /* 12.3 ms */
	STYLE_SECONDS,	      /* Of nanoseconds; the next column holds the step between rows. */
	STYLE_PERIOD,	      /* A duration or a count, as the event has it. */
	STYLE_PERCENT_CHANGE, /* +12.3% */
};

#define NUMBER_BYTES 64

/* Write @value into @buffer in a style that aligns right, and return the buffer. */
char *number_format(char buffer[NUMBER_BYTES], enum cell_style style, double value,
		    bool period_is_time);

/* A printable string to free(), or NULL if memory ran out. */
char *cell_format(sqlite3_stmt *statement, int column, enum cell_style style, bool period_is_time);
