/* Learns each table's shape, and collects its rows into batches for the writer. */
#include "converter/tables/internal.h"
#include "libformat/base/text.h"

#include <stdlib.h>
#include <strings.h>

#define TYPE_BIT(type) (1u << (type))

static uint8_t accepted_types(const char *declared)
{
	if (!strcasecmp(declared, "INTEGER"))
		return TYPE_BIT(VALUE_INTEGER) | TYPE_BIT(VALUE_BLOB);
	if (!strcasecmp(declared, "REAL"))
		return TYPE_BIT(VALUE_REAL) | TYPE_BIT(VALUE_BLOB);
	if (!strcasecmp(declared, "TEXT"))
		return TYPE_BIT(VALUE_BYTES) | TYPE_BIT(VALUE_TEXT) | TYPE_BIT(VALUE_BLOB);
	return !*declared || !strcasecmp(declared, "BLOB") ? UINT8_MAX : 0;
}

struct inspection {
	struct table_sink *table;
	char *key_name, *id_name; /* Of the index's column, and of the rowid's alias. */
};

/*
 * The user's columns are given no values, so that they get their defaults. In a tracepoint's table
 * they are known by having one.
 */
static bool locate_column(struct table_sink *table, const char *name, bool has_default)
{
	int place = has_default ? -1 : (int)table->column_count;

	if (table->schema)
		place = schema_column(table->schema, name);
	if (place < 0)
		return true;
	if (!prec_grow(table->inserted, table->inserted_capacity, table->inserted_count + 1))
		return false;
	prec_buf_text(&table->inserted_names, table->inserted_count ? ",\"" : "\"");
	for (; *name; name++)
		prec_buf_put(&table->inserted_names, *name == '"' ? "\"\"" : name,
			     1 + (*name == '"'));
	prec_buf_u8(&table->inserted_names, '"');
	table->inserted[table->inserted_count++] = (size_t)place;
	return prec_buf_cstr(&table->inserted_names);
}

/* A row of: type, may be NULL, default, place in the primary key, name, has a default. */
static int take_column(void *context, const struct value *row, struct prec_error *err)
{
	struct inspection *found = context;
	struct table_sink *table = found->table;

	if (!prec_grow(table->columns, table->column_capacity, table->column_count + 1))
		return prec_fail_memory(err);
	struct table_column *column = &table->columns[table->column_count];

	column->accepted = accepted_types(row[0].data) & ~TYPE_BIT(VALUE_NULL);
	if (row[1].integer)
		column->accepted |= TYPE_BIT(VALUE_NULL);
	column->fallback = row[2];
	if (row[2].type == VALUE_TEXT &&
	    !(column->fallback.data = prec_intern_text(&table->default_texts, row[2].data)))
		return prec_fail_memory(err);
	if (row[3].integer == 1 && !strcasecmp(row[0].data, "INTEGER")) {
		table->is_keyed = true;
		table->id_column = table->column_count;
		found->id_name = strdup(row[4].data);
		if (!found->id_name)
			return prec_fail_memory(err);
	} else if (row[3].integer) {
		table->as_pages = false;
	}
	if (row[2].type == VALUE_NULL && table->column_count < MAX_INTEGERS)
		table->null_defaults |= 1U << table->column_count;
	if (row[2].type != VALUE_NULL)
		table->defaulted_count = table->column_count + 1;
	if (!locate_column(table, row[4].data, row[5].integer))
		return prec_fail_memory(err);
	table->column_count++;
	return 0;
}

/* A row of: type, root page, is plain, and for an index its column's number and name. */
static int take_object(void *context, const struct value *row, struct prec_error *err)
{
	struct inspection *found = context;
	struct table_sink *table = found->table;
	bool is_table = !strcmp(row[0].data, "table");

	if (!row[2].integer || (!is_table && table->target.index_root)) {
		table->as_pages = false;
	} else if (is_table) {
		table->target.root = (uint32_t)row[1].integer;
	} else {
		table->target.index_root = (uint32_t)row[1].integer;
		table->key_column = (size_t)row[3].integer;
		found->key_name = strdup(row[4].data);
		if (!found->key_name)
			return prec_fail_memory(err);
	}
	return 0;
}

/* A row of: the last rowid, and the index's last key. */
static int take_last(void *context, const struct value *row, struct prec_error *err)
{
	struct table_sink *table = context;

	(void)err;
	table->target.last = (struct last_row){ .rowid = row[0].integer,
						.key = row[1].integer,
						.has_key = row[1].type != VALUE_NULL };
	table->as_pages &= row[1].type == VALUE_NULL || row[1].type == VALUE_INTEGER;
	return 0;
}

static int fail_narrow(const struct table_sink *table, struct prec_error *err)
{
	return prec_fail(err, PREC_ERROR_MALFORMED, "table %s of %s lacks a column", table->name,
			 table->db->output.path);
}

static int read_shape(struct inspection *found, struct prec_error *err)
{
	static const char columns[] =
		"SELECT type, NOT \"notnull\","
		" CASE WHEN unicode(dflt_value) = 39 THEN trim(dflt_value, char(39))"
		" ELSE dflt_value + 0 END, pk, name, dflt_value NOTNULL FROM pragma_table_info(%Q)";
	static const char objects[] =
		"SELECT type, rootpage, CASE type"
		" WHEN 'table' THEN sql NOT LIKE '%%WITHOUT ROWID'"
		" ELSE (SELECT NOT (\"unique\" OR partial) FROM pragma_index_list(m.tbl_name) i"
		"    WHERE i.name = m.name) END,"
		" (SELECT cid FROM pragma_index_info(m.name)),"
		" (SELECT name FROM pragma_index_info(m.name))"
		" FROM sqlite_master m WHERE tbl_name = %Q COLLATE NOCASE";
	struct table_sink *table = found->table;
	struct database *db = table->db;

	if (sql_each_now(db, take_column, found, err, columns, table->name) ||
	    (table->as_pages && sql_each_now(db, take_object, found, err, objects, table->name)))
		return -1;
	if (!table->column_count)
		return prec_fail(err, PREC_ERROR_MALFORMED, "%s has no table %s", db->output.path,
				 table->name);
	if (table->schema && table->inserted_count < table->schema->column_count)
		return fail_narrow(table, err);
	table->as_pages &= table->target.root != 0;
	table->is_indexed = table->target.index_root != 0;
	if (!table->as_pages)
		return 0;
	/* A keyed table may have fields called rowid, so its key goes by the name that it has. */
	const char *id = found->id_name ? found->id_name : "_rowid_";

	return sql_each_now(db, take_last, table, err,
			    "SELECT (SELECT max(\"%w\") FROM \"%w\"),"
			    " (SELECT max(\"%w\") FROM \"%w\" LIMIT %d)",
			    id, table->name, table->is_indexed ? found->key_name : id, table->name,
			    table->is_indexed);
}

/* Learn the table's shape. The user may have added columns, indexes or triggers to it. */
static int inspect(struct table_sink *table, struct prec_error *err)
{
	struct inspection found = { .table = table };

	if (writer_pause(table->db, err))
		return -1;
	pthread_mutex_lock(&table->db->connection_lock);
	writer_drop_target(&table->target);
	pthread_mutex_unlock(&table->db->connection_lock);
	table->target = (struct table_target){ 0 };
	table->column_count = table->defaulted_count = table->key_column = table->inserted_count =
		0;
	table->inserted_names.size = table->null_defaults = 0;
	table->id_column = SIZE_MAX;
	table->is_keyed = false;
	table->as_pages = table->db->may_write_pages;
	int result = read_shape(&found, err);

	if (!result)
		table->epoch = table->db->epoch;
	free(found.key_name);
	free(found.id_name);
	return result;
}

struct table_sink *table_open(struct database *db, const char *name, struct prec_error *err)
{
	int64_t number = prec_intern_find(&db->table_names, name, strlen(name));

	if (number >= 0)
		return db->tables[number];
	struct table_sink *table = calloc(1, sizeof(*table));

	if (table && prec_grow(db->tables, db->table_capacity, db->table_count + 1))
		table->name = prec_intern_text(&db->table_names, name);
	if (!table || !table->name) {
		free(table);
		(void)prec_fail_memory(err);
		return NULL;
	}
	table->db = db;
	db->tables[db->table_count++] = table;
	return table;
}

/* Append the bytes of the batch's value at @offset, which then holds just their size. */
static void append_bytes(struct prec_buf *rows, size_t offset, struct value value)
{
	size_t start = rows->size;

	if (value.type == VALUE_BYTES)
		prec_text_utf8(rows, value.data, value.size);
	else
		prec_buf_put(rows, value.data, value.size);
	value.type = value.type == VALUE_BLOB ? VALUE_BLOB : VALUE_TEXT;
	value.size = (uint32_t)(rows->size - start);
	memcpy(rows->data + offset, &value, sizeof(value));
}

/* False if memory ran out. */
static bool append_row(struct prec_buf *rows, const struct value *row, size_t count)
{
	while (count > 1 && row[count - 1].type == VALUE_NULL)
		count--;
	struct row_head head = { .count = (uint16_t)count };
	uint8_t *at = prec_buf_extend(rows, sizeof(head) + count * sizeof(*row));

	if (!at)
		return false;
	for (size_t i = 0; i < count; i++)
		head.has_bytes |= value_has_bytes(&row[i]);
	memcpy(at, &head, sizeof(head));
	memcpy(at + sizeof(head), row, count * sizeof(*row));
	if (!head.has_bytes)
		return true;
	for (size_t i = 0, values = at + sizeof(head) - rows->data; i < count; i++)
		if (value_has_bytes(&row[i]))
			append_bytes(rows, values + i * sizeof(*row), row[i]);
	prec_buf_zeros(rows, -rows->size % 8);
	return !rows->failed;
}

static inline int begin_row(struct table_sink *table, size_t count, struct prec_error *err)
{
	if ((table->epoch != table->db->epoch && inspect(table, err)) ||
	    (table->rows.size >= ROW_BATCH_BYTES && writer_submit(table, err)))
		return -1;
	return count > table->column_count ? fail_narrow(table, err) : 0;
}

int table_add(struct table_sink *table, const struct value *row, size_t count,
	      struct prec_error *err)
{
	if (begin_row(table, count, err))
		return -1;
	return append_row(&table->rows, row, count) ? 0 : prec_fail_memory(err);
}

int row_add(struct database *db, enum schema_table_id id, const void *row, struct prec_error *err)
{
	return table_add(db->tables[id], row, schema_tables[id].column_count, err);
}

void rows_come_as_drafts(struct database *db, enum schema_table_id id, rows_finisher *finish)
{
	db->tables[id]->finish = finish;
}

struct prec_buf *rows_with_room(struct database *db, enum schema_table_id id,
				struct prec_error *err)
{
	struct prec_buf *rows = &db->tables[id]->rows;

	if (begin_row(db->tables[id], schema_tables[id].column_count, err))
		return NULL;
	if (rows->capacity - rows->size < PACKED_ROW_BYTES &&
	    !prec_buf_reserve(rows, PACKED_ROW_BYTES)) {
		(void)prec_fail_memory(err);
		return NULL;
	}
	return rows;
}

int tables_open(struct database *db, struct prec_error *err)
{
	for (size_t i = 0; i < SCHEMA_TABLE_COUNT; i++) {
		struct table_sink *table = table_open(db, schema_tables[i].name, err);

		if (!table)
			return -1;
		table->schema = &schema_tables[i];
	}
	return 0;
}

int tables_flush(struct database *db, struct prec_error *err)
{
	for (size_t i = 0; i < db->table_count; i++)
		if (writer_submit(db->tables[i], err))
			return -1;
	if (writer_pause(db, err))
		return -1;
	for (size_t i = 0; i < db->table_count; i++)
		if (writer_finish_table(db->tables[i], err))
			return -1;
	return writer_pause(db, err);
}

void tables_destroy(struct database *db)
{
	for (size_t i = 0; i < db->table_count; i++) {
		writer_drop_target(&db->tables[i]->target);
		prec_buf_free(&db->tables[i]->rows);
		prec_buf_free(&db->tables[i]->inserted_names);
		free(db->tables[i]->inserted);
		free(db->tables[i]->columns);
		prec_intern_free(&db->tables[i]->default_texts);
		free(db->tables[i]);
	}
	free(db->tables);
	prec_intern_free(&db->table_names);
	prec_buf_free(&db->record);
	prec_buf_free(&db->scratch);
	prec_buf_free(&db->finished);
}
