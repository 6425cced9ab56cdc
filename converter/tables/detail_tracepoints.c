/*
 * `tracepoints` says which table is whose, so that an appended recording finds it again. Names
 * come from the recording: they are always quoted, and SQLite compares them without case.
 *
 * A field takes the first of NAME, NAME_2, ... that is free, or that is a column of its own
 * spelling and type which no other field of the format has taken.
 */
#include "converter/tables/detail_tracepoints.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "converter/tables/sql.h"
#include "libformat/base/text.h"

enum {
	/* Longer names of tables and columns are cut, before any suffix. */
	MAX_NAME_BYTES = 200,
	NAME_ROOM = MAX_NAME_BYTES + 16,
};

struct column {
	char name[NAME_ROOM];
	char type[8];
	bool taken;
};

struct table_layout {
	char table[NAME_ROOM];
	/* Those that exist, then those to add. */
	struct column columns[TRACEPOINT_MAX_COLUMNS];
	size_t existing, count;
};

/* @stem, with all but ASCII letters and digits made underscores, and a suffix from attempt 2 on. */
static void spell_name(char name[NAME_ROOM], const char *prefix, const char *stem, unsigned attempt)
{
	snprintf(name, MAX_NAME_BYTES + 1, "%s%s", prefix, stem);
	for (char *c = name; *c; c++)
		if (!isascii((unsigned char)*c) || !isalnum((unsigned char)*c))
			*c = '_';
	if (attempt > 1)
		snprintf(name + strlen(name), NAME_ROOM - MAX_NAME_BYTES, "_%u", attempt);
}

static int take_table_name(void *context, const struct value *row, struct prec_error *err)
{
	struct table_layout *layout = context;

	(void)err;
	snprintf(layout->table, sizeof(layout->table), "%s", (const char *)row[0].data);
	return 0;
}

static int take_column(void *context, const struct value *row, struct prec_error *err)
{
	struct table_layout *layout = context;

	if (layout->count == TRACEPOINT_MAX_COLUMNS)
		return prec_fail(err, PREC_ERROR_LIMIT, "table %s has more than %d columns",
				 layout->table, TRACEPOINT_MAX_COLUMNS);
	struct column *column = &layout->columns[layout->count++];

	snprintf(column->name, sizeof(column->name), "%s", (const char *)row[0].data);
	snprintf(column->type, sizeof(column->type), "%s", (const char *)row[1].data);
	return 0;
}

/* @key is the tracepoint's name as the database stores text. */
static int choose_table(struct database *db, const char *key, struct table_layout *layout,
			struct prec_error *err)
{
	int64_t taken = 1;

	if (sql_each(db, take_table_name, layout, err,
		     "SELECT table_name FROM tracepoints WHERE name = %Q AND table_name NOT NULL",
		     key))
		return -1;
	if (layout->table[0])
		return 0;
	for (unsigned attempt = 1; taken; attempt++) {
		spell_name(layout->table, "tp_", key, attempt);
		if (sql_each(db, sql_take_integer, &taken, err,
			     "SELECT count(*) FROM sqlite_master WHERE name = %Q COLLATE NOCASE",
			     layout->table))
			return -1;
	}
	return sql_run(db, err, "INSERT INTO tracepoints (name, table_name) VALUES (%Q, %Q)", key,
		       layout->table);
}

static int read_columns(struct database *db, struct table_layout *layout, struct prec_error *err)
{
	if (sql_each(db, take_column, layout, err,
		     "SELECT name, type FROM pragma_table_info(%Q) ORDER BY cid", layout->table))
		return -1;
	layout->existing = layout->count;
	if (!layout->count)
		layout->columns[layout->count++] = (struct column){ .name = "sample_id" };
	layout->columns[0].taken = true;
	return 0;
}

static struct column *find_column(struct table_layout *layout, const char *name)
{
	for (size_t i = 0; i < layout->count; i++)
		if (!strcasecmp(layout->columns[i].name, name))
			return &layout->columns[i];
	return NULL;
}

/* Whether @name is the own name of a field other than @columns[@self]. */
static bool is_spoken_for(const struct tracepoint_column *columns, size_t count, size_t self,
			  const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (i != self && !strcasecmp(columns[i].name, name))
			return true;
	return false;
}

/* False if the table is full. */
static bool place_field(struct table_layout *layout, struct tracepoint_column *fields, size_t count,
			size_t index)
{
	struct tracepoint_column *field = &fields[index];
	char name[NAME_ROOM];

	for (unsigned attempt = 1;; attempt++) {
		spell_name(name, "", field->name, attempt);
		if (attempt > 1 && is_spoken_for(fields, count, index, name))
			continue;
		struct column *column = find_column(layout, name);

		if (!column) {
			if (layout->count == TRACEPOINT_MAX_COLUMNS)
				return false;
			column = &layout->columns[layout->count++];
			snprintf(column->name, sizeof(column->name), "%s", name);
			snprintf(column->type, sizeof(column->type), "%s", field->type);
		}
		if (!column->taken && !strcmp(column->name, name) &&
		    !strcmp(column->type, field->type)) {
			column->taken = true;
			field->position = column - layout->columns;
			return true;
		}
	}
}

static int create_table(struct database *db, const struct table_layout *layout,
			struct prec_error *err)
{
	struct prec_buf list = { 0 };
	int result;

	/* spell_name() has left no quote in these. */
	for (size_t i = 1; i < layout->count; i++)
		prec_buf_printf(&list, ",\n    \"%s\" %s", layout->columns[i].name,
				layout->columns[i].type);
	if (prec_buf_cstr(&list))
		result = sql_run(db, err,
				 "CREATE TABLE \"%w\" (\n    sample_id INTEGER PRIMARY KEY%s\n)",
				 layout->table, (const char *)list.data);
	else
		result = prec_fail_memory(err);
	prec_buf_free(&list);
	return result;
}

static int widen_table(struct database *db, const struct table_layout *layout,
		       struct prec_error *err)
{
	for (size_t i = layout->existing; i < layout->count; i++)
		if (sql_run(db, err, "ALTER TABLE \"%w\" ADD COLUMN \"%w\" %s", layout->table,
			    layout->columns[i].name, layout->columns[i].type))
			return -1;
	return 0;
}

static int prepare(struct database *db, const char *key, struct tracepoint_column *columns,
		   size_t count, struct table_layout *layout, struct prec_error *err)
{
	if (choose_table(db, key, layout, err) || read_columns(db, layout, err))
		return -1;
	for (size_t i = 0; i < count; i++)
		if (!place_field(layout, columns, count, i))
			return 0;
	if (layout->existing ? widen_table(db, layout, err) : create_table(db, layout, err))
		return -1;
	return 1;
}

int tracepoint_table_prepare(struct database *db, const char *tracepoint,
			     struct tracepoint_column *columns, size_t count, char **ret,
			     struct prec_error *err)
{
	struct table_layout *layout = calloc(1, sizeof(*layout));
	struct prec_buf key = { 0 };
	int result;

	prec_text_utf8(&key, tracepoint, strlen(tracepoint));
	if (layout && prec_buf_cstr(&key))
		result = prepare(db, (const char *)key.data, columns, count, layout, err);
	else
		result = prec_fail_memory(err);
	if (result > 0) {
		*ret = strdup(layout->table);
		if (!*ret)
			result = prec_fail_memory(err);
	}
	prec_buf_free(&key);
	free(layout);
	return result;
}
