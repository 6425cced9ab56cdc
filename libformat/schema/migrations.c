/* What has changed in schema.sql from each version to the next, in order. */
#include "libformat/schema/migrate.h"
#include "libformat/schema/schema.h"

const int schema_version = SCHEMA_VERSION;

const struct migration_step migration_steps[] = {
	{
		.version = 2,
		.sql = "ALTER TABLE stack_node_rows ADD COLUMN gap INTEGER DEFAULT 0;"
		       "ALTER TABLE stack_rows ADD COLUMN gaps TEXT;"
		       "DROP VIEW IF EXISTS stack_nodes;"
		       "CREATE VIEW stack_nodes AS\n"
		       "SELECT n.id, n.parent_id, n.function_id,\n"
		       "       (SELECT address FROM frame_rows WHERE id = n.frame_id) AS address,\n"
		       "       (SELECT file FROM frames WHERE id = n.frame_id) AS file,\n"
		       "       (SELECT line FROM frame_rows WHERE id = n.frame_id) AS line,\n"
		       "       (SELECT inlined FROM frame_rows WHERE id = n.frame_id) AS inlined,\n"
		       "       n.frame_id, n.repeated, n.gap\n"
		       "  FROM stack_node_rows n;"
		       "DROP VIEW IF EXISTS stack_frames;"
		       "CREATE VIEW stack_frames AS\n"
		       "SELECT s.id AS stack_id, j.key AS depth, f.function_id, f.function,\n"
		       "       f.module, f.address, f.file, f.line, f.inlined, f.id AS frame_id,\n"
		       "       substr(s.gaps, j.key + 1, 1) IS '1' AS gap\n"
		       "  FROM stack_rows s CROSS JOIN json_each(s.frame_ids) j CROSS JOIN frames f\n"
		       " WHERE f.id = abs(j.value);"
		       "CREATE TABLE call_gaps (event_id INTEGER REFERENCES events,"
		       " function_id INTEGER REFERENCES functions, missing TEXT, samples INTEGER,"
		       " period INTEGER);"
		       "CREATE TABLE stack_statuses (event_id INTEGER REFERENCES events,"
		       " status TEXT, samples INTEGER, period INTEGER);"
		       "ALTER TABLE off_cpu ADD COLUMN since_ns INTEGER;"
		       "CREATE TABLE sample_ranges (recording_id INTEGER PRIMARY KEY,"
		       " first_id INTEGER, last_id INTEGER, kernel_id INTEGER, has_every_call INTEGER);"
		       "INSERT INTO sample_ranges (recording_id)"
		       " SELECT recording_id FROM events UNION SELECT recording_id FROM labels"
		       " UNION SELECT recording_id FROM threads;"
		       "CREATE TABLE bookkeeping (key TEXT PRIMARY KEY, value INTEGER);"
		       "INSERT INTO bookkeeping SELECT 'recordings', max(recording_id) FROM sample_ranges",
	},
	{ 0 },
};
