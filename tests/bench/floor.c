/*
 * floor FROM.db TO.db: copies a database's tables and indexes the fastest way that SQL allows (no
 * journal, 64 rows a statement, indexes last), and prints the seconds that SQLite spent writing.
 * Reading the rows is not counted.
 */
#include <err.h>
#include <sqlite3.h>
#include <stdio.h>
#include <time.h>

enum {
	BATCH_ROWS = 64,
	MAX_COLUMNS = 64,
};

static sqlite3 *from, *to;
static double spent;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void execute(const char *sql)
{
	double start = now();

	if (sqlite3_exec(to, sql, NULL, NULL, NULL))
		errx(1, "%s", sqlite3_errmsg(to));
	spent += now() - start;
}

/* Takes @sql over. */
static sqlite3_stmt *prepare(sqlite3 *db, char *sql)
{
	sqlite3_stmt *statement;

	if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL))
		errx(1, "%s", sqlite3_errmsg(db));
	sqlite3_free(sql);
	return statement;
}

static sqlite3_stmt *prepare_insert(const char *table, int columns, int count)
{
	sqlite3_str *sql = sqlite3_str_new(to);

	sqlite3_str_appendf(sql, "INSERT INTO \"%w\" VALUES (?", table);
	for (int i = 1; i < count; i++)
		sqlite3_str_appendall(sql, i % columns ? ",?" : "),(?");
	sqlite3_str_appendall(sql, ")");
	return prepare(to, sqlite3_str_finish(sql));
}

static void insert(sqlite3_stmt *statement, sqlite3_value **values, int count)
{
	double start = now();

	for (int i = 0; i < count; i++)
		sqlite3_bind_value(statement, i + 1, values[i]);
	if (sqlite3_step(statement) != SQLITE_DONE || sqlite3_reset(statement))
		errx(1, "%s", sqlite3_errmsg(to));
	spent += now() - start;
	for (int i = 0; i < count; i++)
		sqlite3_value_free(values[i]);
}

static void copy_rows(const char *table)
{
	static sqlite3_value *values[BATCH_ROWS * MAX_COLUMNS];
	sqlite3_stmt *rows = prepare(from, sqlite3_mprintf("SELECT * FROM \"%w\"", table));
	int columns = sqlite3_column_count(rows), held = 0;

	if (columns < 1 || columns > MAX_COLUMNS)
		errx(1, "%s has %d columns", table, columns);
	sqlite3_stmt *batch = prepare_insert(table, columns, BATCH_ROWS * columns);

	while (sqlite3_step(rows) == SQLITE_ROW) {
		for (int i = 0; i < columns; i++)
			values[held++] = sqlite3_value_dup(sqlite3_column_value(rows, i));
		if (held == BATCH_ROWS * columns) {
			insert(batch, values, held);
			held = 0;
		}
	}
	sqlite3_finalize(batch);
	sqlite3_finalize(rows);
	if (held) {
		batch = prepare_insert(table, columns, held);
		insert(batch, values, held);
		sqlite3_finalize(batch);
	}
}

int main(int argc, char **argv)
{
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;

	if (argc != 3 || sqlite3_open_v2(argv[1], &from, flags, NULL) ||
	    sqlite3_open_v2(argv[2], &to, flags, NULL))
		errx(2, "usage: floor FROM.db TO.db");
	sqlite3_stmt *objects =
		prepare(from, sqlite3_mprintf("SELECT sql, name, type = 'table' FROM sqlite_master"
					      " WHERE name NOT LIKE 'sqlite%%' ORDER BY 3 DESC"));

	execute("PRAGMA journal_mode = OFF; BEGIN");
	while (sqlite3_step(objects) == SQLITE_ROW) {
		execute((const char *)sqlite3_column_text(objects, 0));
		if (sqlite3_column_int(objects, 2))
			copy_rows((const char *)sqlite3_column_text(objects, 1));
	}
	execute("COMMIT");
	printf("%.6f\n", spent);
	return 0;
}
