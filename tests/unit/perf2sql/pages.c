/* Rows written as pages are the rows that INSERT gives, in a file that SQLite finds sound. */
#include "converter/tables/internal.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct prec_error err;

#define CHECK(call) ck_assert_msg((call) == 0, "%s", err.cause)

static struct database *create(const char *folder, bool threaded)
{
	char path[64];
	struct database *db;

	snprintf(path, sizeof(path), "%s/test.db", folder);
	CHECK(database_create(&(struct database_options){ path, .threaded = threaded }, &db, &err));
	return db;
}

static int64_t integer(struct database *db, const char *query)
{
	int64_t result = 0;

	CHECK(sql_each(db, sql_take_integer, &result, &err, "%s", query));
	return result;
}

static struct value random_integer(uint64_t *seed)
{
	int64_t bits = (int64_t)unit_random(seed);

	return value_int_if(unit_random(seed) % 8, bits >> unit_random(seed) % 64);
}

static struct value random_text(uint64_t *seed)
{
	static char bytes[20000];
	size_t size = unit_random(seed) % (unit_random(seed) % 40 ? 30 : sizeof(bytes));

	for (size_t i = 0; i < size; i++)
		bytes[i] = (char)('a' + (i + size) % 40);
	return value_bytes(bytes, size);
}

/* The trigger keeps table `plain` from being written as pages. */
TEST_LOOP(random_rows_equal_those_inserted, 6)
{
	char folder[] = "/tmp/pages.XXXXXX";
	uint64_t seed = _i;
	int64_t id = 0, key = -100000;
	int count = 3 << 2 * _i;

	ck_assert_ptr_nonnull(mkdtemp(folder));
	struct database *db = create(folder, _i % 2);

	/* Small pages make deep trees. */
	CHECK(sql_run(db, &err, "COMMIT; PRAGMA page_size = %d; VACUUM", _i % 3 ? 512 : 4096));
	CHECK(sql_run(
		db, &err,
		"CREATE TABLE paged (id INTEGER PRIMARY KEY, k INTEGER, n INTEGER, t TEXT, r REAL);"
		"CREATE TABLE plain (id INTEGER PRIMARY KEY, k INTEGER, n INTEGER, t TEXT, r REAL);"
		"CREATE INDEX by_key ON paged (k);"
		"CREATE TRIGGER slow AFTER INSERT ON plain BEGIN SELECT 1; END"));
	struct table_sink *paged = table_open(db, "paged", &err),
			  *plain = table_open(db, "plain", &err);

	for (int i = 0; i < count; i++) {
		id += 1 + (int64_t)(unit_random(&seed) % 1000);
		key += (int64_t)(unit_random(&seed) % 3 << i % 40);
		struct value row[] = { value_int(id), value_int_if(i > 1, key),
				       random_integer(&seed), random_text(&seed),
				       value_real(i / 3.0) };
		size_t used = 2 + unit_random(&seed) % 4;

		CHECK(table_add(paged, row, used, &err));
		CHECK(table_add(plain, row, used, &err));
		/* The b-trees are finished, and taken up again. */
		if (unit_random(&seed) % 500 == 0)
			ck_assert_int_eq(integer(db, "SELECT count(*) FROM paged"), i + 1);
	}
	ck_assert(paged->as_pages && !plain->as_pages);
	ck_assert_int_eq(integer(db, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"),
			 1);
	ck_assert_int_eq(
		integer(db,
			"SELECT count(*) FROM (SELECT * FROM paged INTERSECT SELECT * FROM plain)"),
		count);
	database_destroy(db);
	ck_assert_int_eq(rmdir(folder), 0);
}
END_TEST

TEST(integers_of_every_width_come_back)
{
	char folder[] = "/tmp/pages.XXXXXX";

	ck_assert_ptr_nonnull(mkdtemp(folder));
	struct database *db = create(folder, false);

	CHECK(sql_run(db, &err,
		      "CREATE TABLE t (bit INTEGER, below INTEGER, at INTEGER, negative INTEGER)"));
	for (int bit = 0; bit < 64; bit++) {
		uint64_t power = 1ull << bit;
		struct value row[] = { value_int(bit), value_int((int64_t)(power - 1)),
				       value_int((int64_t)power), value_int((int64_t)~power) };

		CHECK(table_add(table_open(db, "t", &err), row, PREC_COUNT_OF(row), &err));
	}
	ck_assert_int_eq(integer(db, "SELECT count(*) FROM t WHERE at = 1 << bit AND negative = ~at"
				     " AND below = ~(-1 << bit)"),
			 64);
	database_destroy(db);
	ck_assert_int_eq(rmdir(folder), 0);
}
END_TEST

/* Each column has its default, another value or NULL, in every combination. */
TEST_LOOP(rows_that_leave_out_defaults_read_back_whole, 2)
{
	char folder[] = "/tmp/pages.XXXXXX";

	ck_assert_ptr_nonnull(mkdtemp(folder));
	struct database *db = create(folder, false);

	for (int id = 1; id <= 3 * 3 * 3 * 3 * 3; id++) {
		struct db_stack_node_rows row = {
			.id = value_int(id),
			.parent_id = value_int_if(id % 3 < 2, id % 3),
			.function_id = value_int_if(id / 3 % 3 < 2, id / 3 % 3),
			.frame_id = value_int_if(id / 9 % 3 < 2, id / 9 % 3),
			.repeated = value_int_if(id / 27 % 3 < 2, id / 27 % 3),
			.gap = value_int_if(id / 81 % 3 < 2, id / 81 % 3),
		};

		if (_i)
			ROW_PACK(rows_with_room(db, TABLE_stack_node_rows, &err), &row);
		else
			CHECK(ROW_ADD(db, &row, &err));
	}
	ck_assert_int_eq(integer(db, "SELECT count(*) FROM stack_node_rows WHERE id % 243 ="
				     " ifnull(parent_id, 2) + 3 * ifnull(function_id, 2) +"
				     " 9 * ifnull(frame_id, 2) + 27 * ifnull(repeated, 2) +"
				     " 81 * ifnull(gap, 2)"),
			 243);
	ck_assert(db->tables[TABLE_stack_node_rows]->as_pages);
	database_destroy(db);
	ck_assert_int_eq(rmdir(folder), 0);
}
END_TEST

/* With so many, some come at the ends of pages. One is out of order, and the rest are inserted. */
TEST_LOOP(packed_rows_of_every_width_come_back, 2)
{
	char folder[] = "/tmp/pages.XXXXXX";
	const int count = 64 * 200, late = _i ? count / 2 : 0;

	ck_assert_ptr_nonnull(mkdtemp(folder));
	struct database *db = create(folder, _i);

	for (int id = 1; id <= count; id++) {
		uint64_t power = 1ull << id % 64;
		struct db_sample_rows row = {
			.id = value_int(id),
			.time_ns = value_int_if(id > 9, id == late ? 1 : (int64_t)id * id * id),
			.ip = value_int((int64_t)power),
			.period = value_int((int64_t)(power - 1)),
			.addr = value_int_if(id % 3, (int64_t)~power),
		};

		ROW_PACK(rows_with_room(db, TABLE_sample_rows, &err), &row);
	}
	ck_assert_int_eq(integer(db, "SELECT count(*) FROM sample_rows WHERE ip = 1 << id % 64"
				     " AND period = ~(-1 << id % 64)"
				     " AND addr IS CASE WHEN id % 3 THEN ~ip END"),
			 count);
	ck_assert_int_eq(integer(db, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"),
			 1);
	ck_assert_int_eq(db->tables[TABLE_sample_rows]->as_pages, !late);
	database_destroy(db);
	ck_assert_int_eq(rmdir(folder), 0);
}
END_TEST
