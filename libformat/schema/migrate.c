/*
 * Runs the steps of a migration around what the user has added. Their tables and views are never
 * touched. Their triggers, and their indexes on a table that is rebuilt, wait in temp.set_aside
 * while steps run that could fire them or drop them.
 */
#include "libformat/schema/migrate.h"

#include "libformat/base/buf.h"
#include "libformat/schema/schema.h"

#include <stdarg.h>

int migrate_read_version(sqlite3 *db, int *ret)
{
	sqlite3_stmt *query;
	int code = sqlite3_prepare_v2(db,
				      "SELECT application_id, max(user_version, 1)"
				      " FROM pragma_application_id, pragma_user_version",
				      -1, &query, NULL);

	*ret = 0;
	if (!code && sqlite3_step(query) == SQLITE_ROW &&
	    sqlite3_column_int(query, 0) == SCHEMA_APPLICATION_ID)
		*ret = sqlite3_column_int(query, 1);
	if (!code)
		code = sqlite3_finalize(query);
	return code == SQLITE_NOTADB ? SQLITE_OK : code;
}

int migrate_refuse_newer(const char *path, int version, const char *program, struct prec_error *err)
{
	if (version <= schema_version)
		return 0;
	return prec_fail(err, PREC_ERROR_TOO_NEW,
			 "%s needs a newer version of %s: its schema is version %d, not %d", path,
			 program, version, schema_version);
}

int migrate_copy(sqlite3 *db, const char *name, sqlite3 *source)
{
	sqlite3_backup *backup = sqlite3_backup_init(db, name, source, "main");

	if (!backup)
		return -1;
	int code = sqlite3_backup_step(backup, -1);

	return sqlite3_backup_finish(backup) || code != SQLITE_DONE ? -1 : 0;
}

static int fail(sqlite3 *db, struct prec_error *err)
{
	prec_error_set(err, PREC_ERROR_SYSTEM, 0, "%s", sqlite3_errmsg(db));
	if (sqlite3_errcode(db) == SQLITE_ERROR || sqlite3_errcode(db) == SQLITE_CONSTRAINT)
		prec_error_remedy(err,
				  "if something that you added is in the way, rename or drop it");
	return -1;
}

static int take_statement(void *statements, int count, char **values, char **names)
{
	(void)count;
	(void)names;
	if (values[0])
		prec_buf_put(statements, values[0], strlen(values[0]) + 1);
	return 0;
}

/* The text may come from the database, so whatever follows its first statement is ignored. */
static int run_one(sqlite3 *db, const char *sql, struct prec_error *err)
{
	sqlite3_stmt *statement;

	if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL))
		return fail(db, err);
	sqlite3_step(statement);
	return sqlite3_finalize(statement) ? fail(db, err) : 0;
}

/* Run statements, in the format of sqlite3_mprintf(), and then each one that they select. */
static int run(sqlite3 *db, struct prec_error *err, const char *format, ...)
{
	struct prec_buf selected = { 0 };
	va_list arguments;
	int result = 0;

	va_start(arguments, format);
	char *sql = sqlite3_vmprintf(format, arguments);

	va_end(arguments);
	if (sql && sqlite3_exec(db, sql, take_statement, &selected, NULL))
		result = fail(db, err);
	else if (!sql || selected.failed)
		result = prec_fail_memory(err);
	for (size_t at = 0; !result && at < selected.size;
	     at += strlen((char *)selected.data + at) + 1)
		result = run_one(db, (char *)selected.data + at, err);
	prec_buf_free(&selected);
	sqlite3_free(sql);
	return result;
}

/* The end of the quotation or comment that begins at @at, or else of its first character. */
static const char *skip_token(const char *at)
{
	static const char *const pairs[][2] = { { "'", "'" }, { "\"", "\"" }, { "`", "`" },
						{ "[", "]" }, { "--", "\n" }, { "/*", "*/" } };

	for (size_t i = 0; i < PREC_COUNT_OF(pairs); i++) {
		if (!prec_starts_with(at, pairs[i][0]))
			continue;
		const char *end = strstr(at + strlen(pairs[i][0]), pairs[i][1]);

		return end ? end + strlen(pairs[i][1]) : at + strlen(at);
	}
	return at + 1;
}

/*
 * The SQL function column_definition(create_table, n): the text that defines column n. No pragma
 * gives a column's checks, collation or expression.
 */
static void column_definition(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	const char *at = (const char *)sqlite3_value_text(arguments[0]), *start = NULL;
	int column = sqlite3_value_int(arguments[1]), depth = 0;

	(void)count;
	for (; at && *at; at = skip_token(at)) {
		if (start && depth == 1 && (*at == ',' || *at == ')')) {
			sqlite3_result_text(context, start, (int)(at - start), SQLITE_TRANSIENT);
			return;
		}
		depth += (*at == '(') - (*at == ')');
		if (depth == 1 && (*at == '(' || *at == ',') && !column--)
			start = at + 1;
	}
	sqlite3_result_error(context, "the definition of a column cannot be found", -1);
}

/* Move the triggers or indexes of the tables that match @tables to temp.set_aside. */
static int set_aside(sqlite3 *db, const char *type, const char *tables, struct prec_error *err)
{
	return run(db, err,
		   "INSERT INTO temp.set_aside SELECT type, name, sql FROM sqlite_master"
		   " WHERE type = %Q AND lower(tbl_name) GLOB %Q AND sql NOT NULL;"
		   "SELECT printf('DROP %%s \"%%w\"', type, name)"
		   " FROM temp.set_aside JOIN sqlite_master USING (type, name)",
		   type, tables);
}

static int rebuild(sqlite3 *db, const struct migration_step *step, enum migration_scope scope,
		   struct prec_error *err)
{
	if (set_aside(db, "index", step->table, err) ||
	    run(db, err, "ALTER TABLE %s RENAME TO perf2sql_old; %s", step->table, step->create))
		return -1;
	/* The indexes that are back already are ours. A hidden column is a generated one. */
	return run(
		db, err,
		"DELETE FROM temp.set_aside"
		" WHERE (type, name) IN (SELECT type, name FROM sqlite_master);"
		"CREATE TEMP TABLE added AS SELECT * FROM pragma_table_xinfo('perf2sql_old')"
		" WHERE %d AND NOT instr(' %q,', ' ' || name || ',');"
		"SELECT 'ALTER TABLE %s ADD COLUMN ' || column_definition(m.sql, cid)"
		" FROM temp.added, sqlite_master m WHERE m.name = 'perf2sql_old' ORDER BY cid;"
		"SELECT printf('INSERT INTO %s SELECT %%s%%s FROM perf2sql_old', %Q,"
		"  group_concat(printf(', \"%%w\"', name), '')) FROM temp.added WHERE NOT hidden;"
		"SELECT 'DROP TABLE perf2sql_old'; DROP TABLE temp.added",
		scope == MIGRATE_ALL, step->old_columns, step->table, step->table, step->values);
}

static int put_back(sqlite3 *db, enum migration_scope scope, struct prec_error *err)
{
	return run(db, err, "SELECT sql FROM temp.set_aside WHERE %d; DELETE FROM temp.set_aside",
		   scope == MIGRATE_ALL);
}

static int run_steps(sqlite3 *db, int version, enum migration_scope scope, struct prec_error *err)
{
	if (sqlite3_create_function(db, "column_definition", 2, SQLITE_UTF8, NULL,
				    column_definition, NULL, NULL))
		return fail(db, err);
	/* Otherwise SQLite would make the views follow a table that is renamed. */
	if (run(db, err,
		"PRAGMA legacy_alter_table = ON; CREATE TEMP TABLE set_aside (type, name, sql)"))
		return -1;
	for (const struct migration_step *step = migration_steps; step->version; step++) {
		if (step->version <= version || (step->changes_no_answer && scope != MIGRATE_ALL))
			continue;
		if ((step->moves_triggers ? put_back(db, scope, err)
					  : set_aside(db, "trigger", "*", err)) ||
		    (step->sql && run(db, err, "%s", step->sql)) ||
		    (step->table && rebuild(db, step, scope, err)))
			return -1;
	}
	if (put_back(db, scope, err))
		return -1;
	return run(db, err,
		   "DROP TABLE temp.set_aside; PRAGMA legacy_alter_table = OFF;"
		   "PRAGMA user_version = %d",
		   schema_version);
}

int migrate(sqlite3 *db, const char *path, int version, enum migration_scope scope,
	    struct prec_error *err)
{
	if (version == schema_version || !run_steps(db, version, scope, err))
		return 0;
	prec_error_prefix(err, "cannot upgrade %s from version %d to %d", path, version,
			  schema_version);
	return -1;
}
