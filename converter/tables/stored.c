#include "converter/tables/stored.h"

#include "libformat/base/text.h"

int stored_last_id(struct database *db, const char *table, int64_t *ret, struct prec_error *err)
{
	if (sql_each(db, sql_take_integer, ret, err, "SELECT max(id) FROM \"%w\"", table))
		return -1;
	if (*ret < 0 || *ret > INT64_MAX / 2)
		return prec_fail(err, PREC_ERROR_MALFORMED, "the ids of table %s have been changed",
				 table);
	return 0;
}

int stored_rows(struct database *db, const char *table, const char *columns, sql_row_fn *take,
		void *context, struct prec_error *err)
{
	return sql_each(db, take, context, err, "SELECT %s FROM \"%w\" ORDER BY id", columns,
			table);
}

static int take_recording(void *context, const struct value *row, struct prec_error *err)
{
	(void)err;
	*(struct stored_recording *)context = (struct stored_recording){
		.id = row[0].integer,
		.size = (uint64_t)row[1].integer,
		.is_complete = row[2].integer,
	};
	return 0;
}

int stored_find_recording(struct database *db, const char *fingerprint,
			  struct stored_recording *ret, struct prec_error *err)
{
	*ret = (struct stored_recording){ 0 };
	return sql_each(
		db, take_recording, ret, err,
		"SELECT id, size, status = 'complete' FROM recordings WHERE fingerprint = %Q",
		fingerprint);
}

static int take_statement(void *context, const struct value *row, struct prec_error *err)
{
	(void)err;
	prec_buf_put(context, row[0].data, row[0].size);
	return 0;
}

int stored_remove_recording(struct database *db, int64_t id, struct prec_error *err)
{
	/* Rows are found through their samples and events, so those go last. */
	static const char statements[] =
		"SELECT printf('DELETE FROM \"%%w\" WHERE %%s;', t.name, CASE c.name"
		"  WHEN 'recording_id' THEN 'recording_id = %lld'"
		"  WHEN 'event_id' THEN 'event_id IN (SELECT id FROM events WHERE recording_id = %lld)'"
		"  ELSE 'sample_id IN (SELECT id FROM sample_rows WHERE recording_id = %lld)' END)"
		" FROM sqlite_master t, pragma_table_info(t.name) c"
		" WHERE t.type = 'table' AND t.name != 'labels'"
		"  AND c.name IN ('recording_id', 'event_id', 'sample_id')"
		"  AND (instr(%Q, 'CREATE TABLE ' || t.name || ' (')"
		"       OR (t.name IN (SELECT table_name FROM events) AND c.cid = 0))"
		" ORDER BY t.name IN ('sample_rows', 'events')";
	struct prec_buf sql = { 0 };
	long long key = id;
	int result =
		sql_each(db, take_statement, &sql, err, statements, key, key, key, schema_script);

	if (!result)
		result = prec_buf_cstr(&sql)
				 ? sql_run(db, err, "%s DELETE FROM recordings WHERE id = %lld",
					   sql.data, key)
				 : prec_fail_memory(err);
	prec_buf_free(&sql);
	return result;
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

int stored_update_statistics(struct database *db, struct prec_error *err)
{
	static const char *const tables[] = { "sample_rows", "stack_rows", "stack_node_rows",
					      "frame_rows",  "functions",  "threads" };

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
