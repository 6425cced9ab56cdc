#include "converter/tables/removal.h"

#include "converter/tables/seams.h"
#include "converter/tables/stored.h"
#include "libformat/base/text.h"

#include <inttypes.h>

struct removal {
	struct prec_buf sql;
	int64_t id, first_sample, last_sample;
};

static int take_range(void *context, const struct value *row, struct prec_error *err)
{
	struct removal *removal = context;

	(void)err;
	removal->first_sample = row[0].integer;
	removal->last_sample = row[1].integer;
	return 0;
}

/* Recordings that an earlier version converted have no range. */
static int find_samples(struct database *db, struct removal *removal, struct prec_error *err)
{
	long long id = removal->id;

	if (sql_each(db, take_range, removal, err,
		     "SELECT first_id, last_id FROM sample_ranges WHERE recording_id = %lld", id))
		return -1;
	if (removal->first_sample)
		return 0;
	return sql_each(db, take_range, removal, err,
			"SELECT min(id), max(id) FROM sample_rows WHERE recording_id = %lld", id);
}

/* In a database of the first release, others' samples can lie between. */
static void delete_by_sample(struct removal *removal, const char *table, const char *column)
{
	prec_buf_printf(
		&removal->sql,
		"DELETE FROM %s WHERE %s BETWEEN %" PRId64 " AND %" PRId64 " AND NOT EXISTS"
		" (SELECT * FROM sample_rows s WHERE s.id = %s.%s AND s.recording_id != %" PRId64
		");",
		table, column, removal->first_sample, removal->last_sample, table, column,
		removal->id);
}

static int take_tracepoint_table(void *context, const struct value *row, struct prec_error *err)
{
	(void)err;
	delete_by_sample(context, row[0].data, "sample_id");
	return 0;
}

/* A wait that goes on in later files stays for them, and the longer copy's is joined to it. */
static const char unless_joined[] =
	" AND NOT (since_ns NOT NULL AND start_ns + duration_ns >"
	" (SELECT ifnull(end_ns, 0) FROM recordings WHERE id = recording_id))";

static void delete_from(struct removal *removal, enum schema_table_id id, bool is_final)
{
	const struct schema_table *table = &schema_tables[id];
	struct prec_buf *sql = &removal->sql;

	if (id == TABLE_sample_rows || schema_column(table, "sample_id") == 0)
		delete_by_sample(removal, table->name,
				 id == TABLE_sample_rows ? "id" : "sample_id");
	else if (schema_column(table, "recording_id") >= 0 && (is_final || id != TABLE_labels))
		prec_buf_printf(sql, "DELETE FROM %s WHERE recording_id = %" PRId64 "%s;",
				table->name, removal->id,
				id == TABLE_off_cpu && !is_final ? unless_joined : "");
	else if (schema_column(table, "event_id") >= 0)
		prec_buf_printf(sql,
				"DELETE FROM %s WHERE event_id IN"
				" (SELECT id FROM events WHERE recording_id = %" PRId64 ");",
				table->name, removal->id);
}

static int remove_rows(struct database *db, int64_t id, bool is_final, struct prec_error *err)
{
	struct removal removal = { .id = id };
	bool failed =
		stored_remember_ids(db, err) || find_samples(db, &removal, err) ||
		sql_each(db, take_tracepoint_table, &removal, err,
			 "SELECT printf('\"%%w\"', m.name) FROM tracepoints t"
			 " JOIN sqlite_master m ON m.name = t.table_name AND m.type = 'table'");

	failed = failed || (is_final && seams_part(db, id, err));
	/* Rows are found through their events, whose table comes earlier. */
	for (size_t table = SCHEMA_TABLE_COUNT; table--;)
		delete_from(&removal, table, is_final);
	if (is_final)
		prec_buf_printf(&removal.sql, "DELETE FROM recordings WHERE id = %" PRId64, id);
	if (!failed)
		failed = prec_buf_cstr(&removal.sql) ? sql_run(db, err, "%s", removal.sql.data)
						     : prec_fail_memory(err);
	prec_buf_free(&removal.sql);
	return failed ? -1 : 0;
}

int removal_clear(struct database *db, int64_t id, struct prec_error *err)
{
	return remove_rows(db, id, false, err);
}

int removal_drop(struct database *db, int64_t id, struct prec_error *err)
{
	return remove_rows(db, id, true, err);
}

struct named_recordings {
	int64_t count, id;
};

static int take_named(void *context, const struct value *row, struct prec_error *err)
{
	(void)err;
	*(struct named_recordings *)context =
		(struct named_recordings){ row[0].integer, row[1].integer };
	return 0;
}

int removal_drop_named(struct database *db, const char *name, struct prec_error *err)
{
	struct named_recordings found = { 0 };
	struct prec_buf text = { 0 };

	prec_text_utf8(&text, name, strlen(name));
	int result = prec_buf_cstr(&text) ? sql_each(db, take_named, &found, err,
						     "SELECT count(*), min(id) FROM recordings"
						     " WHERE %Q IN (CAST(id AS TEXT), path)",
						     text.data)
					  : prec_fail_memory(err);

	prec_buf_free(&text);
	if (result || found.count == 1)
		return result ? -1 : removal_drop(db, found.id, err);
	if (found.count)
		prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
			       "cannot drop %s: that is the path of %" PRId64 " recordings", name,
			       found.count);
	else
		prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
			       "cannot drop %s: no recording has that id or path", name);
	return advise(err, "give an id from the table `recordings`");
}

int removal_finish_deletions(struct database *db, uint64_t *count, struct prec_error *err)
{
	for (*count = 0;; ++*count) {
		int64_t id = 0;

		if (sql_each(db, sql_take_integer, &id, err,
			     "SELECT recording_id FROM sample_ranges"
			     " WHERE recording_id NOT IN (SELECT id FROM recordings) LIMIT 1"))
			return -1;
		if (!id)
			return 0;
		if (removal_drop(db, id, err))
			return -1;
	}
}
