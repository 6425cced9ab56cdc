#include "converter/tables/span_links.h"

#include "libformat/base/buf.h"

/* A thread can leave any number of spans behind. Past so many, a row goes to none. */
#define MAX_STEPS "64"

int span_links_settle(struct database *db, int64_t base, struct prec_error *err)
{
	/* Parents come first, so that the others take fewer steps. */
	static const struct {
		const char *table, *column, *time;
	} links[] = {
		{ "spans", "parent_id", "start_ns" },	 { "sample_rows", "span_id", "time_ns" },
		{ "off_cpu", "span_id", "start_ns" },	 { "syscalls", "span_id", "start_ns" },
		{ "lock_waits", "span_id", "start_ns" },
	};
	static const char settle[] =
		"CREATE INDEX IF NOT EXISTS %s_by_span ON %s (%s) WHERE %s NOT NULL;"
		"UPDATE %s AS r SET %s = (WITH RECURSIVE outwards (id, steps) AS (SELECT r.%s, 0"
		"   UNION ALL SELECT s.parent_id, steps + 1 FROM outwards JOIN spans s USING (id)"
		"   WHERE s.start_ns + s.at_least_ns < r.%s AND steps < " MAX_STEPS ")"
		"  SELECT CASE WHEN steps < " MAX_STEPS
		" THEN id END FROM outwards ORDER BY steps DESC)"
		" WHERE %s IN temp.cut";

	if (sql_run(db, err,
		    "CREATE TEMP TABLE cut AS SELECT id FROM spans WHERE id > %lld AND at_least_ns NOT NULL",
		    (long long)base))
		return -1;
	for (size_t i = 0; i < PREC_COUNT_OF(links); i++) {
		const char *table = links[i].table, *column = links[i].column;

		if (sql_run(db, err, settle, table, table, column, column, table, column, column,
			    links[i].time, column))
			return -1;
	}
	return sql_run(db, err, "DROP TABLE temp.cut");
}
