#include "converter/tables/stored.h"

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
		if (schema_column(table, "id") == 0 &&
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

/* Put the files of the run that recording @id is of into temp.run, and count them. */
static int find_run(struct database *db, int64_t id, int64_t *files, struct prec_error *err)
{
	if (sql_run(db, err,
		    "CREATE TEMP TABLE IF NOT EXISTS run (id); DELETE FROM temp.run;"
		    "INSERT INTO temp.run SELECT recording_id FROM facts WHERE key = 'run_ns' AND value ="
		    " (SELECT value FROM facts WHERE key = 'run_ns' AND recording_id = %lld)",
		    (long long)id))
		return -1;
	return sql_each(db, sql_take_integer, files, err, "SELECT count(*) FROM temp.run");
}

int stored_hand_on_waits(struct database *db, int64_t id, struct prec_error *err)
{
	static const char hand_on[] =
		"UPDATE off_cpu AS o SET (recording_id, thread_id, start_ns, duration_ns, sample_id) ="
		" (SELECT r.id, (SELECT min(id) FROM threads WHERE recording_id = r.id AND tid = o.tid),"
		"   r.start_ns, o.start_ns + o.duration_ns - r.start_ns, NULL FROM recordings r"
		"  WHERE r.id IN temp.run AND r.start_ns > o.start_ns ORDER BY r.start_ns LIMIT 1)"
		" WHERE recording_id = %lld AND since_ns NOT NULL AND EXISTS (SELECT * FROM recordings r"
		"  WHERE r.id IN temp.run AND r.start_ns - o.start_ns BETWEEN 1 AND o.duration_ns - 1)";
	int64_t files;

	if (find_run(db, id, &files, err))
		return -1;
	return files > 1 ? sql_run(db, err, hand_on, (long long)id) : 0;
}

int stored_join_waits(struct database *db, int64_t id, uint64_t count, struct prec_error *err)
{
	/* The part that begins first stays, and of two that begin together the newer. */
	static const char join[] =
		"CREATE INDEX IF NOT EXISTS off_cpu_by_since ON off_cpu (since_ns)"
		" WHERE since_ns NOT NULL;"
		"CREATE TEMP TABLE parts (part INTEGER PRIMARY KEY, keeper, end_ns, verdict);"
		"INSERT INTO temp.parts SELECT rowid, first_value(rowid) OVER wait,"
		"  max(start_ns + duration_ns) OVER wait,"
		"  CASE WHEN max(status = 'uncertain') OVER wait THEN 'uncertain'"
		"   ELSE min(status) OVER wait END"
		" FROM off_cpu WHERE since_ns NOT NULL AND +recording_id IN temp.run AND since_ns IN"
		"  (SELECT since_ns FROM off_cpu NOT INDEXED"
		"   WHERE rowid > (SELECT max(rowid) FROM off_cpu) - %lld)"
		" WINDOW wait AS (PARTITION BY tid, since_ns ORDER BY start_ns, rowid DESC"
		"  ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING);"
		"DELETE FROM off_cpu WHERE rowid IN (SELECT part FROM temp.parts WHERE part != keeper);"
		"UPDATE off_cpu SET (duration_ns, status) ="
		"  (SELECT p.end_ns - start_ns, verdict FROM temp.parts p WHERE part = off_cpu.rowid)"
		" WHERE rowid IN (SELECT keeper FROM temp.parts WHERE part != keeper);"
		"DROP TABLE temp.parts";
	int64_t files;

	if (find_run(db, id, &files, err))
		return -1;
	return files > 1 ? sql_run(db, err, join, (long long)count) : 0;
}
