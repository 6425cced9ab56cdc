/*
 * The program that the demo profiles: SQLite loads a shop's orders, indexes them, and finds the
 * best customers. It links SQLite's static library, which unlike the shared one has all its names.
 */
#include <sqlite3.h>
#include <stdio.h>

static const char work[] =
	"CREATE TABLE customers (id INTEGER PRIMARY KEY, city TEXT);"
	"CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, price REAL);"
	"CREATE INDEX by_customer ON orders (customer, price);"
	"CREATE VIEW numbers AS WITH RECURSIVE n(i) AS"
	"  (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 800000) SELECT i FROM n;"
	"INSERT INTO customers SELECT i, 'city ' || (i % 97) FROM numbers LIMIT 50000;"
	"INSERT INTO orders SELECT i, 1 + i * 7919 % 50000, i * 104729 % 9973 / 100.0 FROM numbers;"
	"SELECT count(*) || ' customers spent over 800' FROM"
	"  (SELECT 1 FROM customers c JOIN orders o ON o.customer = c.id"
	"    GROUP BY c.id HAVING sum(o.price) > 800);";

static int print_row(void *unused, int count, char **values, char **names)
{
	(void)unused, (void)count, (void)names;
	return puts(values[0]) < 0;
}

int main(void)
{
	sqlite3 *db;
	int failed = sqlite3_open(":memory:", &db) || sqlite3_exec(db, work, print_row, NULL, NULL);

	if (failed)
		fprintf(stderr, "shop: %s\n", sqlite3_errmsg(db));
	sqlite3_close(db);
	return failed;
}
