/* Numbers in words that are quick to read: grouped digits, and times to three figures. */
#include "tools/perfq/render/cell.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/perfq/text/text.h"

#define MAX_COUNT 9e18

static void format_count(char *buffer, double value)
{
	if (fabs(value) > MAX_COUNT)
		snprintf(buffer, NUMBER_BYTES, "%.3g", value);
	else
		sqlite3_snprintf(NUMBER_BYTES, buffer, "%,lld", llround(value));
}

static void format_real(char *buffer, double value)
{
	if (value == floor(value) || value < 0 || value > MAX_COUNT / 100) {
		format_count(buffer, value);
		return;
	}
	long long hundredths = llround(value * 100);

	sqlite3_snprintf(NUMBER_BYTES, buffer, "%,lld.%02lld", hundredths / 100, hundredths % 100);
}

static void format_duration(char *buffer, double ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	size_t unit = 0;

	for (; unit < 3 && fabs(ns) >= 999.5; unit++)
		ns /= 1000;
	int decimals = unit == 0 || fabs(ns) >= 99.95 ? 0 : fabs(ns) >= 9.995 ? 1 : 2;

	snprintf(buffer, NUMBER_BYTES, "%.*f %s", decimals, ns, units[unit]);
}

char *number_format(char buffer[NUMBER_BYTES], enum cell_style style, double value,
		    bool period_is_time)
{
	if (style == STYLE_PERIOD)
		style = period_is_time ? STYLE_DURATION : STYLE_COUNT;
	if (style == STYLE_DURATION && value != 0)
		format_duration(buffer, value);
	else if (style == STYLE_REAL)
		format_real(buffer, value);
	else if (style == STYLE_PERCENT)
		snprintf(buffer, NUMBER_BYTES, value > 0 && value < 0.05 ? "<0.1%%" : "%.1f%%",
			 value);
	else if (style == STYLE_PERCENT_CHANGE)
		snprintf(buffer, NUMBER_BYTES, value != 0 ? "%+.1f%%" : "%.1f%%", value);
	else
		format_count(buffer, value);
	return buffer;
}

/* With the decimals that the row's interval needs, so that all rows line up. */
static char *format_seconds(sqlite3_stmt *statement, int column)
{
	sqlite3_int64 interval = sqlite3_column_int64(statement, column + 1);
	char buffer[NUMBER_BYTES];
	int decimals = 9;

	for (; decimals > 0 && interval % 10 == 0; interval /= 10)
		decimals--;
	snprintf(buffer, sizeof(buffer), "%.*f s", decimals,
		 sqlite3_column_double(statement, column) / 1e9);
	return strdup(buffer);
}

static char *format_blob(sqlite3_stmt *statement, int column)
{
	const unsigned char *bytes = sqlite3_column_blob(statement, column);
	size_t length = sqlite3_column_bytes(statement, column);
	char *text = bytes || !length ? calloc(2 * length + 1, 1) : NULL;

	for (size_t i = 0; text && i < length; i++)
		sprintf(text + 2 * i, "%02x", bytes[i]);
	return text;
}

static char *format_source(const char *line)
{
	char *spaced = strdup(line + strspn(line, " \t"));

	if (!spaced)
		return NULL;
	for (char *tab = spaced; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	char *text = text_escape(spaced, strlen(spaced));

	free(spaced);
	return text;
}

char *cell_format(sqlite3_stmt *statement, int column, enum cell_style style, bool period_is_time)
{
	int type = sqlite3_column_type(statement, column);
	char buffer[NUMBER_BYTES];

	if (type == SQLITE_NULL)
		return strdup(style == STYLE_NAME   ? "[unknown]"
			      : style == STYLE_REAL ? "not counted"
						    : "");
	if (type == SQLITE_BLOB)
		return format_blob(statement, column);
	if (style == STYLE_SECONDS)
		return format_seconds(statement, column);
	if (style == STYLE_NOISE)
		return strdup(sqlite3_column_int(statement, column) ? "~" : "");
	if (type != SQLITE_TEXT && style == STYLE_ADDRESS) {
		snprintf(buffer, sizeof(buffer), "0x%llx", sqlite3_column_int64(statement, column));
		return strdup(buffer);
	}
	if (type != SQLITE_TEXT && style > STYLE_ADDRESS)
		return strdup(number_format(buffer, style, sqlite3_column_double(statement, column),
					    period_is_time));

	const char *text = (const char *)sqlite3_column_text(statement, column);

	if (!text)
		return NULL;
	if (style == STYLE_SOURCE)
		return format_source(text);
	return text_escape(text, sqlite3_column_bytes(statement, column));
}
