#include "converter/tables/stored.h"

#include "converter/tables/internal.h"
#include "libformat/base/text.h"

#define LAST_ID                                        \
	"max(ifnull((SELECT max(id) FROM \"%w\"), 0)," \
	" ifnull((SELECT value FROM bookkeeping WHERE key = %Q), 0))"

int stored_last_id(struct database *db, const char *table, int64_t *ret, struct prec_error *err)
{
	if (sql_each(db, sql_take_integer, ret, err, "SELECT " LAST_ID, table, table))
		return -1;
	if (*ret < 0 || *ret > INT64_MAX / 2)
		return prec_fail(err, PREC_ERROR_MALFORMED, "the ids of table %s have been changed",
				 table);
	return 0;
}

int stored_remember_ids(struct database *db, struct prec_error *err)
{
	for (const struct schema_table *table = schema_tables;
	     table < schema_tables + SCHEMA_TABLE_COUNT; table++)
		if (schema_column(table, "id") >= 0 &&
		    sql_run(db, err, "REPLACE INTO bookkeeping (key, value) SELECT %Q, " LAST_ID,
			    table->name, table->name, table->name))
			return -1;
	return 0;
}

int stored_update_recording(struct database *db, const struct db_recordings *row,
			    struct prec_error *err)
{
	const struct schema_table *table = &schema_tables[TABLE_recordings];
	struct sqlite3_stmt *statement = NULL;
	struct prec_buf sql = { 0 };
	int64_t nothing;

	prec_buf_printf(&sql, "UPDATE recordings SET (%s) = (?2", strchr(table->columns, ',') + 1);
	for (size_t i = 2; i < table->column_count; i++)
		prec_buf_text(&sql, ",?");
	prec_buf_text(&sql, ") WHERE id = ?1");
	bool failed =
		tables_flush(db, err) ||
		(prec_buf_cstr(&sql) ? sql_find(db, &statement, (char *)sql.data, (const void *)row,
						table->column_count, &nothing, err)
				     : prec_fail_memory(err));

	prec_buf_free(&sql);
	return failed ? -1 : 0;
}

int stored_improve_module(struct database *db, const struct db_modules *row, struct prec_error *err)
{
	static const char update[] =
		"WITH ranks(list) AS (SELECT 'ok unverified stripped missing mismatch')"
		" UPDATE modules SET symbol_status = ?2, symbol_source = ?3 WHERE id = ?1"
		" AND (SELECT instr(list, ?2) < instr(list, symbol_status) FROM ranks)";
	struct value values[] = { row->id, row->symbol_status, row->symbol_source };
	struct sqlite3_stmt *statement = NULL;
	int64_t nothing;

	if (tables_flush(db, err))
		return -1;
	return sql_find(db, &statement, update, values, sizeof(values) / sizeof(*values), &nothing,
			err);
}

int stored_add_label(struct database *db, int64_t id, const char *label, struct prec_error *err)
{
	struct prec_buf buf = { 0 };

	prec_text_utf8(&buf, label, strlen(label));
	char *key = prec_buf_cstr(&buf);
	int result = key ? 0 : prec_fail_memory(err);

	if (key) {
		char *value = strchr(key, '=');

		*value++ = '\0';
		result = sql_run(db, err,
				 "INSERT OR IGNORE INTO labels (recording_id, key, value)"
				 " VALUES (%lld, %Q, %Q)",
				 (long long)id, key, value);
	}
	prec_buf_free(&buf);
	return result;
}

static int take_text(void *text, const struct value *row, struct prec_error *err)
{
	prec_buf_put(text, row[0].data, row[0].size);
	return prec_buf_cstr(text) ? 0 : prec_fail_memory(err);
}

int stored_adopt_defaults(struct database *db, struct prec_error *err)
{
	static const char *const columns[] = { "thread_id", "cpu",	"period",      "comm_id",
					       "cpumode",   "event_id", "recording_id" };
	struct prec_buf query = { 0 }, create = { 0 };

	if (db->is_in_place)
		return 0;
	for (size_t i = 0; i < PREC_COUNT_OF(columns); i++)
		prec_buf_text(&query, "replace(");
	prec_buf_text(&query, "sql");
	for (size_t i = 0; i < PREC_COUNT_OF(columns); i++)
		prec_buf_printf(
			&query,
			", ' %-12s INTEGER', ' %-12s INTEGER' || ifnull(' DEFAULT ' || %s, ''))",
			columns[i], columns[i], columns[i]);
	bool failed =
		(!prec_buf_cstr(&query) && prec_fail_memory(err)) ||
		sql_each(db, take_text, &create, err,
			 "SELECT %s || ';' FROM sqlite_master m,"
			 " (SELECT * FROM sample_rows ORDER BY id DESC LIMIT 1)"
			 " WHERE tbl_name = 'sample_rows' ORDER BY type DESC",
			 query.data) ||
		(create.size &&
		 sql_run(db, err,
			 "CREATE TEMP TABLE first AS SELECT * FROM sample_rows; DROP TABLE sample_rows;"
			 "%s INSERT INTO sample_rows SELECT * FROM temp.first; DROP TABLE temp.first",
			 create.data));

	prec_buf_free(&query);
	prec_buf_free(&create);
	return failed ? -1 : 0;
}

int stored_update_statistics(struct database *db, struct prec_error *err)
{
	static const char *const tables[] = { "sample_rows", "stack_ends", "stack_node_rows",
					      "frame_rows",  "functions",  "threads",
					      "spans" };

	/* This makes the table of statistics, if need be. */
	if (sql_run(db, err, "ANALYZE sqlite_master"))
		return -1;
	for (size_t i = 0; i < PREC_COUNT_OF(tables); i++)
		if (sql_run(db, err,
			    "DELETE FROM sqlite_stat1 WHERE tbl = %Q AND idx IS NULL;"
			    "INSERT INTO sqlite_stat1 SELECT %Q, NULL, id FROM \"%w\""
			    " ORDER BY id DESC LIMIT 1",
			    tables[i], tables[i], tables[i]))
			return -1;
	return 0;
}
