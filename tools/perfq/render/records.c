/* CSV (RFC 4180, with Unix line ends) and JSON. A blob is written as hexadecimal text in both. */
#include "tools/perfq/render/records.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/perfq/render/cell.h"
#include "tools/perfq/render/table.h"
#include "tools/perfq/text/text.h"

struct writer {
	FILE *file;
	bool json;
	bool terminal;
};

/* A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first. */
static bool looks_like_formula(const char *text)
{
	const char *start = text + strspn(text, " ");

	return *start && strchr("=+-@\t\r\n", *start);
}

/* Semicolons and tabs are quoted too, for the spreadsheets that split at them. */
static void csv_write_string(const struct writer *writer, const char *text, size_t length)
{
	bool quoted = length == 0 || strcspn(text, "\",;\t\r\n") < length;

	if (quoted)
		fputc('"', writer->file);
	if (looks_like_formula(text))
		fputc('\'', writer->file);
	while (length > 0) {
		const char *quote = memchr(text, '"', length);
		size_t span = quote ? (size_t)(quote - text) + 1 : length;

		if (writer->terminal)
			text_write(writer->file, text, span);
		else
			fwrite(text, 1, span, writer->file);
		if (quote)
			fputc('"', writer->file);
		text += span;
		length -= span;
	}
	if (quoted)
		fputc('"', writer->file);
}

static void write_string(const struct writer *writer, const char *text, size_t length)
{
	if (writer->json)
		json_write_string(writer->file, text, length);
	else
		csv_write_string(writer, text, length);
}

static void write_name(const struct writer *writer, const char *name)
{
	write_string(writer, name, strlen(name));
}

/* Fails only if memory runs out. */
static int write_value(const struct writer *writer, sqlite3_stmt *statement, int column)
{
	int type = column < 0 ? SQLITE_NULL : sqlite3_column_type(statement, column);

	if (type == SQLITE_INTEGER) {
		fprintf(writer->file, "%lld", sqlite3_column_int64(statement, column));
	} else if (type == SQLITE_FLOAT && isfinite(sqlite3_column_double(statement, column))) {
		fprintf(writer->file, "%.15g", sqlite3_column_double(statement, column));
	} else if (type == SQLITE_TEXT) {
		const char *text = (const char *)sqlite3_column_text(statement, column);

		write_string(writer, text, sqlite3_column_bytes(statement, column));
	} else if (type == SQLITE_BLOB) {
		char *hex = cell_format(statement, column, STYLE_TEXT, false);

		if (!hex)
			return -1;
		write_name(writer, hex);
		free(hex);
	} else if (writer->json) {
		fputs("null", writer->file);
	}
	return 0;
}

/* The first fetch of a column's name can fail; later ones cannot. */
static int check_names(const struct query_result *results, size_t count, struct prec_error *err)
{
	for (size_t r = 0; r < count; r++)
		for (int i = 0; i < sqlite3_column_count(results[r].statement); i++)
			if (!sqlite3_column_name(results[r].statement, i))
				return prec_fail_memory(err);
	return 0;
}

static int column_count(const struct query_result *result)
{
	int count = sqlite3_column_count(result->statement);

	while (result->is_report && *sqlite3_column_name(result->statement, count - 1) == '_')
		count--;
	return count;
}

static bool in_earlier_result(const struct query_result *results, size_t end, const char *name)
{
	for (size_t r = 0; r < end; r++)
		if (result_column(results[r].statement, name) >= 0)
			return true;
	return false;
}

/* Write the row that @row is on, or the header if @row is NULL. */
static int csv_write_line(const struct writer *writer, const struct query_result *results,
			  size_t count, const struct query_result *row)
{
	bool first = !results[0].section;

	if (!first)
		write_name(writer, row ? row->section : "section");
	for (size_t r = 0; r < count; r++) {
		for (int i = 0; i < column_count(&results[r]); i++) {
			const char *name = sqlite3_column_name(results[r].statement, i);

			if (in_earlier_result(results, r, name))
				continue;
			if (!first)
				fputc(',', writer->file);
			first = false;
			if (!row)
				write_name(writer, name);
			else if (write_value(writer, row->statement,
					     row == &results[r]
						     ? i
						     : result_column(row->statement, name)))
				return -1;
		}
	}
	fputc('\n', writer->file);
	return 0;
}

int csv_write(FILE *file, const struct scope *scope, struct query_result *results, size_t count,
	      struct prec_error *err)
{
	const struct writer writer = { .file = file, .terminal = isatty(fileno(file)) };
	int more = 0;

	if (check_names(results, count, err))
		return -1;
	csv_write_line(&writer, results, count, NULL);
	for (struct query_result *result = results; result < results + count && more == 0;
	     result++) {
		while (!ferror(file) && (more = scope_step(scope, result->statement, err)) > 0) {
			if (csv_write_line(&writer, results, count, result))
				return prec_fail_memory(err);
			result->rows++;
		}
	}
	return more < 0 ? -1 : 0;
}

static int json_write_object(const struct writer *writer, const struct query_result *result)
{
	fputs("  {", writer->file);
	if (result->section)
		fprintf(writer->file, "\"section\": \"%s\", ", result->section);
	for (int i = 0; i < column_count(result); i++) {
		fputs(i ? ", " : "", writer->file);
		write_name(writer, sqlite3_column_name(result->statement, i));
		fputs(": ", writer->file);
		if (write_value(writer, result->statement, i))
			return -1;
	}
	fputc('}', writer->file);
	return 0;
}

int json_write(FILE *file, const struct scope *scope, struct query_result *results, size_t count,
	       struct prec_error *err)
{
	const struct writer writer = { .file = file, .json = true };
	bool any = false;
	int more = 0;

	if (check_names(results, count, err))
		return -1;
	for (struct query_result *result = results; result < results + count && more == 0;
	     result++) {
		while (!ferror(file) && (more = scope_step(scope, result->statement, err)) > 0) {
			fputs(any ? ",\n" : "[\n", file);
			any = true;
			if (json_write_object(&writer, result))
				return prec_fail_memory(err);
			result->rows++;
		}
	}
	if (more < 0)
		return -1;
	fputs(any ? "\n]\n" : "[]\n", file);
	return 0;
}
