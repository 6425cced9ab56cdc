/*
 * Migrations to the two versions after this one. Linked before the shared layer, they take the
 * place of its own, which gives tests/e2e/test_migration.py programs that are AHEAD versions ahead.
 * They keep every column of schema.sql, which those programs still fill.
 */
#include "libformat/schema/migrate.h"
#include "libformat/schema/schema.h"

#ifndef AHEAD
#define AHEAD 2
#endif

const int schema_version = SCHEMA_VERSION + AHEAD;

const struct migration_step migration_steps[] = {
	{
		.version = SCHEMA_VERSION + 1,
		.sql = "ALTER TABLE threads ADD COLUMN spare INTEGER;"
		       "UPDATE threads SET spare = tid + 1;"
		       "CREATE TABLE notes (recording_id INTEGER, text TEXT);"
		       "INSERT INTO notes SELECT id, 'old' FROM recordings",
	},
#if AHEAD > 1
	/* The columns change places, one comes and one goes. */
	{
		.version = SCHEMA_VERSION + 2,
		.table = "threads",
		.old_columns =
			"id, process_id, tid, comm, start_ns, end_ns, recording_id, pid, spare",
		.create = "CREATE TABLE threads (id INTEGER PRIMARY KEY, next_tid INTEGER,"
			  " pid INTEGER, tid INTEGER, recording_id INTEGER, process_id INTEGER,"
			  " comm TEXT, start_ns INTEGER, end_ns INTEGER);"
			  "CREATE INDEX threads_by_tid ON threads (tid)",
		.values = "id, spare, pid, tid, recording_id, process_id, comm, start_ns, end_ns",
	},
	{
		.version = SCHEMA_VERSION + 2,
		.sql = "DROP VIEW stacks;"
		       "CREATE VIEW stacks AS SELECT id, node_id, status, depth, depth > 3 AS is_deep"
		       " FROM stack_rows;"
		       "CREATE TABLE last_step (done INTEGER)",
	},
#endif
	{ 0 },
};
