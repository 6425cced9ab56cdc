/* Statements and queries on the connection, and SQLite's errors as ours. */
#include "converter/tables/internal.h"

#include "libformat/base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

int sql_fail(const struct database *db, sqlite3 *connection, const char *action,
	     struct prec_error *err)
{
	int code = sqlite3_errcode(connection), os_errno = 0;

	if (code == SQLITE_NOMEM)
		return prec_fail_memory(err);
	if (code == SQLITE_BUSY) {
		prec_error_set(err, PREC_ERROR_SYSTEM, 0,
			       "cannot %s %s: another program has had a lock on it for %d seconds",
			       action, db->output.path, LOCK_PATIENCE_SECONDS);
		return advise(err, "end that program's query or transaction; readers are never in "
				   "the way after PRAGMA journal_mode = WAL");
	}
	if (code == SQLITE_FULL)
		os_errno = ENOSPC;
	else if (code == SQLITE_IOERR)
		sqlite3_file_control(connection, "main", SQLITE_FCNTL_LAST_ERRNO, &os_errno);
	/* That is only of the database's own file, and not of its journal. */
	if (!os_errno && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
		os_errno = sqlite3_system_errno(connection);
	if (os_errno)
		return prec_fail_os(err, os_errno, "cannot %s %s", action, db->output.path);
	return prec_fail(err, PREC_ERROR_SYSTEM, "cannot %s %s: %s", action, db->output.path,
			 sqlite3_errmsg(connection));
}

int sql_run(struct database *db, struct prec_error *err, const char *format, ...)
{
	va_list arguments;

	if (tables_flush(db, err))
		return -1;
	va_start(arguments, format);
	char *sql = sqlite3_vmprintf(format, arguments);

	va_end(arguments);
	if (!sql)
		return prec_fail_memory(err);
	pthread_mutex_lock(&db->connection_lock);
	int result = sqlite3_exec(db->connection, sql, NULL, NULL, NULL)
			     ? sql_fail(db, db->connection, "write", err)
			     : 0;

	pthread_mutex_unlock(&db->connection_lock);
	sqlite3_free(sql);
	db->epoch++;
	return result;
}

/* False if memory ran out. */
static bool read_column(sqlite3_stmt *statement, int column, struct value *ret)
{
	switch (sqlite3_column_type(statement, column)) {
	case SQLITE_INTEGER:
		*ret = value_int(sqlite3_column_int64(statement, column));
		return true;
	case SQLITE_FLOAT:
		*ret = value_real(sqlite3_column_double(statement, column));
		return true;
	case SQLITE_TEXT:
		*ret = (struct value){ VALUE_TEXT, .data = sqlite3_column_text(statement, column) };
		ret->size = (uint32_t)sqlite3_column_bytes(statement, column);
		return ret->data != NULL;
	case SQLITE_BLOB:
		*ret = (struct value){ VALUE_BLOB, .data = sqlite3_column_blob(statement, column) };
		ret->size = (uint32_t)sqlite3_column_bytes(statement, column);
		return ret->data || !ret->size;
	default:
		*ret = value_null();
		return true;
	}
}

static int take_rows(struct database *db, sqlite3_stmt *statement, sql_row_fn *take, void *context,
		     struct prec_error *err)
{
	int count = sqlite3_column_count(statement), code = SQLITE_DONE;
	struct value *row = calloc((size_t)count + 1, sizeof(*row));
	int result = row ? 0 : prec_fail_memory(err);

	while (!result && (code = sqlite3_step(statement)) == SQLITE_ROW) {
		for (int i = 0; !result && i < count; i++)
			result = read_column(statement, i, &row[i]) ? 0 : prec_fail_memory(err);
		if (!result)
			result = take(context, row, err);
	}
	free(row);
	if (!result && code != SQLITE_DONE)
		return sql_fail(db, db->connection, "read", err);
	return result;
}

int sql_each_now(struct database *db, sql_row_fn *take, void *context, struct prec_error *err,
		 const char *format, ...)
{
	sqlite3_stmt *statement = NULL;
	va_list arguments;

	va_start(arguments, format);
	char *sql = sqlite3_vmprintf(format, arguments);

	va_end(arguments);
	if (!sql)
		return prec_fail_memory(err);
	pthread_mutex_lock(&db->connection_lock);
	int result = sqlite3_prepare_v2(db->connection, sql, -1, &statement, NULL)
			     ? sql_fail(db, db->connection, "read", err)
			     : take_rows(db, statement, take, context, err);

	sqlite3_finalize(statement);
	pthread_mutex_unlock(&db->connection_lock);
	sqlite3_free(sql);
	return result;
}

int sql_bind(sqlite3_stmt *statement, int number, const struct value *value)
{
	switch (value->type) {
	case VALUE_INTEGER:
		return sqlite3_bind_int64(statement, number, value->integer);
	case VALUE_REAL:
		return sqlite3_bind_double(statement, number, value->real);
	case VALUE_TEXT:
		return sqlite3_bind_text(statement, number, value->data, (int)value->size,
					 SQLITE_STATIC);
	case VALUE_BLOB:
		return sqlite3_bind_blob(statement, number, value->data, (int)value->size,
					 SQLITE_STATIC);
	default:
		return sqlite3_bind_null(statement, number);
	}
}

static int bind_any(sqlite3_stmt *statement, int number, const struct value *value)
{
	struct prec_buf text = { 0 };

	if (value->type != VALUE_BYTES)
		return sql_bind(statement, number, value);
	prec_text_utf8(&text, value->data, value->size);
	if (prec_buf_cstr(&text))
		return sqlite3_bind_text(statement, number, (char *)text.data, (int)text.size,
					 free);
	prec_buf_free(&text);
	return SQLITE_NOMEM;
}

int sql_find(struct database *db, sqlite3_stmt **kept, const char *sql, const struct value *values,
	     size_t count, int64_t *ret, struct prec_error *err)
{
	pthread_mutex_lock(&db->connection_lock);
	int code = *kept ? SQLITE_OK : sqlite3_prepare_v2(db->connection, sql, -1, kept, NULL);

	for (size_t i = 0; !code && i < count; i++)
		code = bind_any(*kept, (int)i + 1, &values[i]);
	*ret = !code && sqlite3_step(*kept) == SQLITE_ROW ? sqlite3_column_int64(*kept, 0) : 0;
	int result = code == SQLITE_NOMEM	    ? prec_fail_memory(err)
		     : code || sqlite3_reset(*kept) ? sql_fail(db, db->connection, "use", err)
						    : 0;

	pthread_mutex_unlock(&db->connection_lock);
	return result;
}

int sql_take_integer(void *context, const struct value *row, struct prec_error *err)
{
	(void)err;
	*(int64_t *)context = row[0].type == VALUE_INTEGER ? row[0].integer : 0;
	return 0;
}
