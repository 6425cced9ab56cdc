/* Reads a result into memory as printable cells, since no column's width is known until the end. */
#include "tools/perfq/render/table.h"

#include <stdlib.h>
#include <string.h>

#include "tools/perfq/query/weighing.h"

int result_column(sqlite3_stmt *statement, const char *name)
{
	for (int i = 0; i < sqlite3_column_count(statement); i++) {
		const char *candidate = sqlite3_column_name(statement, i);

		if (candidate && strcmp(candidate, name) == 0)
			return i;
	}
	return -1;
}

/* The headings point into @statement. */
static int set_columns(struct text_table *table, const struct report_column *columns,
		       sqlite3_stmt *statement)
{
	size_t count = columns ? 0 : sqlite3_column_count(statement);

	while (columns && columns[count].name)
		count++;
	table->columns = calloc(count + 1, sizeof(*table->columns));
	if (!table->columns)
		return -1;
	table->column_count = count;
	if (columns) {
		memcpy(table->columns, columns, count * sizeof(*columns));
		return 0;
	}
	for (size_t i = 0; i < count; i++) {
		table->columns[i].heading = sqlite3_column_name(statement, (int)i);
		table->columns[i].style = STYLE_NUMBER;
		if (!table->columns[i].heading)
			return -1;
	}
	return 0;
}

static struct text_row *new_row(struct text_table *table)
{
	if (!prec_grow(table->rows, table->row_capacity, table->row_count + 1))
		return NULL;
	struct text_row *row =
		calloc(1, sizeof(*row) + table->column_count * sizeof(struct text_cell));

	if (row)
		table->rows[table->row_count++] = row;
	return row;
}

static int integer_named(sqlite3_stmt *statement, const char *name)
{
	int column = result_column(statement, name);

	return column < 0 ? 0 : sqlite3_column_int(statement, column);
}

static int add_row(struct text_table *table, sqlite3_stmt *statement, bool as_is)
{
	struct text_row *row = new_row(table);

	if (!row)
		return -1;
	for (size_t i = 0; i < table->column_count; i++) {
		struct report_column *column = &table->columns[i];
		int source = as_is ? (int)i : result_column(statement, column->name);

		if (source < 0)
			return -1;
		int type = sqlite3_column_type(statement, source);

		if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
			row->cells[i].number = sqlite3_column_double(statement, source);
		else if (as_is && type != SQLITE_NULL)
			column->style = STYLE_TEXT;
		row->cells[i].text =
			cell_format(statement, source, column->style, table->period_is_time);
		if (!row->cells[i].text)
			return -1;
	}
	if (!as_is) {
		row->depth = integer_named(statement, "depth");
		row->faint = integer_named(statement, "self_noise") &&
			     integer_named(statement, "total_noise");
	}
	return 0;
}

int table_load(struct text_table *table, const struct report_column *columns,
	       const struct scope *scope, sqlite3_stmt *statement, struct prec_error *err)
{
	int more;

	*table = (struct text_table){ .period_is_time = weighing_is_time(scope) };
	if (set_columns(table, columns, statement))
		return prec_fail_memory(err);
	do {
		if (add_row(table, statement, !columns))
			return prec_fail_memory(err);
	} while ((more = scope_step(scope, statement, err)) > 0);
	return more;
}

void table_free(struct text_table *table)
{
	for (size_t row = 0; row < table->row_count; row++) {
		for (size_t i = 0; i < table->column_count; i++)
			free(table->rows[row]->cells[i].text);
		free(table->rows[row]);
	}
	free(table->rows);
	free(table->columns);
	*table = (struct text_table){ 0 };
}
