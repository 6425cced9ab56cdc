/* What has changed in schema.sql from each version to the next, in order. */
#include "libformat/schema/migrate.h"
#include "libformat/schema/schema.h"

const int schema_version = SCHEMA_VERSION;

const struct migration_step migration_steps[] = {
	{ .version = 2,
	  .sql = "ALTER TABLE frame_rows ADD COLUMN tier_id INTEGER REFERENCES texts;"
		 "DROP VIEW IF EXISTS frames;"
		 "CREATE VIEW frames AS\n"
		 "SELECT f.id, f.function_id,\n"
		 "       (SELECT name FROM functions WHERE id = f.function_id) AS function,\n"
		 "       (SELECT m.name FROM functions u, modules m\n"
		 "         WHERE u.id = f.function_id AND m.id = u.module_id) AS module,\n"
		 "       f.address,\n"
		 "       (SELECT text FROM texts WHERE id = f.file_id) AS file,\n"
		 "       f.line, f.inlined, f.symbol_id,\n"
		 "       (SELECT name FROM functions WHERE id = f.symbol_id) AS symbol,\n"
		 "       (SELECT text FROM texts WHERE id = f.tier_id) AS tier\n"
		 "  FROM frame_rows f;" },
	{
		.version = 2,
		.sql = "ALTER TABLE modules ADD COLUMN kind TEXT;"
		       "UPDATE modules SET kind = CASE WHEN name = '[jit]' THEN 'jit'"
		       " WHEN id IN (SELECT module_id FROM mappings WHERE process_id IS NULL) THEN 'kernel'"
		       " WHEN id NOT IN (SELECT module_id FROM mappings WHERE module_id NOT NULL)"
		       "  AND name GLOB '[[]*' THEN 'kernel'"
		       " WHEN id IN (SELECT module_id FROM mappings WHERE id IN (SELECT min(id) FROM mappings"
		       "  WHERE executable AND path GLOB '/[^/]*' GROUP BY process_id)) THEN 'program'"
		       " ELSE 'library' END;"
		       "CREATE TABLE layouts (id INTEGER PRIMARY KEY,"
		       " module_id INTEGER REFERENCES modules, detail INTEGER, placed INTEGER,"
		       " address INTEGER, size INTEGER, file_offset INTEGER, digest INTEGER);"
		       "ALTER TABLE frame_rows ADD COLUMN layout_id INTEGER REFERENCES layouts;"
		       /* The extent of a stripped file's code was not kept, so any will do. */
		       "INSERT INTO layouts SELECT id, id, 1, 1, 0, 0x7fffffffffffffff, 0, 0 FROM modules"
		       " WHERE symbol_status = 'stripped' AND build_id NOT NULL;"
		       "UPDATE frame_rows SET layout_id = (SELECT module_id FROM functions WHERE id = symbol_id)"
		       " WHERE symbol_id IN (SELECT u.id FROM functions u JOIN layouts USING (module_id))",
	},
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
		       "       substr(s.gaps, j.key + 1, 1) IS '1' AS gap, f.tier\n"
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
	{ .version = 2,
	  .sql = "CREATE TABLE parallelism (sample_id INTEGER PRIMARY KEY, threads INTEGER NOT NULL);"
		 "CREATE VIEW event_labels AS\n"
		 "SELECT e.id AS event_id, CASE WHEN EXISTS (\n"
		 "SELECT * FROM events d\n"
		 "WHERE d.recording_id = e.recording_id AND d.base_name = e.base_name AND d.name <> e.name\n"
		 "AND (substr(d.name, 1, instr(d.name, '/')) = substr(e.name, 1, instr(e.name, '/'))\n"
		 "OR NOT (instr(d.name, '/' || d.base_name) AND instr(e.name, '/' || e.base_name))))\n"
		 "THEN e.name ELSE e.base_name END AS label,\n"
		 "CASE WHEN e.samples AND e.decoded_from THEN -1\n"
		 "WHEN e.samples AND (e.type, e.config) IS NOT (1, 9) THEN (e.type, e.config) IS (1, 3)\n"
		 "AND e.id > (SELECT min(id) FROM events WHERE recording_id = e.recording_id) END AS rank\n"
		 "FROM events e;"
		 "CREATE VIEW main_events AS\n"
		 "SELECT event_id FROM event_labels\n"
		 "WHERE label = (SELECT label FROM event_labels WHERE rank NOT NULL ORDER BY rank, event_id);"
		 "DROP VIEW IF EXISTS metrics;"
		 "CREATE VIEW metrics AS\n"
		 "WITH ratios (metric, unit, factor, above, below) AS (VALUES\n"
		 "('context_switch_rate', '/s', 1e9, 'context-switches', 'clock'),\n"
		 "('migration_rate', '/s', 1e9, 'cpu-migrations', 'clock'),\n"
		 "('page_fault_rate', '/s', 1e9, 'page-faults', 'clock'),\n"
		 "('frequency', 'GHz', 1.0, 'cycles', 'clock'),\n"
		 "('ipc', 'instructions/cycle', 1.0, 'instructions', 'cycles'),\n"
		 "('frontend_stall_rate', '%', 100.0, 'stalled-cycles-frontend', 'cycles'),\n"
		 "('backend_stall_rate', '%', 100.0, 'stalled-cycles-backend', 'cycles'),\n"
		 "('branch_miss_rate', '%', 100.0, 'branch-misses', 'branches'),\n"
		 "('cache_miss_rate', '%', 100.0, 'cache-misses', 'cache-references'),\n"
		 "('l1d_miss_rate', '%', 100.0, 'L1-dcache-load-misses', 'L1-dcache-loads'),\n"
		 "('l1i_miss_rate', '%', 100.0, 'L1-icache-load-misses', 'L1-icache-loads'),\n"
		 "('llc_miss_rate', '%', 100.0, 'LLC-load-misses', 'LLC-loads'),\n"
		 "('dtlb_miss_rate', '%', 100.0, 'dTLB-load-misses', 'dTLB-loads'),\n"
		 "('itlb_miss_rate', '%', 100.0, 'iTLB-load-misses', 'iTLB-loads')\n"
		 "), totals AS (\n"
		 "SELECT c.recording_id, e.cgroup, c.time_ns, c.quantity, c.modes,\n"
		 "total(c.estimate) AS amount, max(c.interval_ns) AS interval_ns,\n"
		 "max(ifnull(c.estimate > c.value, c.enabled_ns > 0)) AS estimated\n"
		 "FROM count_rows c JOIN events e ON e.id = c.event_id\n"
		 "WHERE c.quantity IS NOT NULL\n"
		 "GROUP BY 1, 2, 3, 4, 5\n"
		 "HAVING count(c.estimate)\n"
		 ")\n"
		 "SELECT recording_id, cgroup, time_ns, 'cpus_used' AS metric, modes, amount / interval_ns AS value,\n"
		 "'CPUs' AS unit, amount AS numerator, interval_ns AS denominator, estimated\n"
		 "FROM totals WHERE quantity = 'clock' AND interval_ns > 0\n"
		 "UNION ALL\n"
		 "SELECT a.recording_id, a.cgroup, a.time_ns, r.metric, a.modes, r.factor * a.amount / b.amount,\n"
		 "r.unit, r.factor * a.amount, b.amount, a.estimated OR b.estimated\n"
		 "FROM ratios r\n"
		 "JOIN totals a ON a.quantity = r.above\n"
		 "JOIN totals b ON b.quantity = r.below AND b.recording_id = a.recording_id\n"
		 "AND b.time_ns IS a.time_ns AND b.cgroup IS a.cgroup\n"
		 "AND (b.modes IS a.modes OR b.quantity = 'clock')\n"
		 "WHERE b.amount > 0;" },
	{ .version = 2,
	  .sql = "ALTER TABLE events ADD COLUMN ns_per_period REAL;"
		 "UPDATE events SET ns_per_period = CASE WHEN type = 1 AND config < 2 THEN 1"
		 " WHEN type = 0 AND config & 0xffffffff = 0 THEN (SELECT total(running_ns) / sum(value)"
		 "  FROM count_rows WHERE event_id = events.id AND interval_ns IS NULL AND EXISTS"
		 "   (SELECT * FROM facts WHERE recording_id = events.recording_id AND key = 'user_ns')) END;"
		 "ALTER TABLE processes ADD COLUMN argv TEXT;"
		 "ALTER TABLE sample_rows ADD COLUMN span_id INTEGER;"
		 "ALTER TABLE off_cpu ADD COLUMN span_id INTEGER;"
		 "ALTER TABLE syscalls ADD COLUMN span_id INTEGER;"
		 "ALTER TABLE syscalls ADD COLUMN path TEXT;"
		 "ALTER TABLE count_rows ADD COLUMN run INTEGER;"
		 "CREATE TABLE spans (id INTEGER PRIMARY KEY, name TEXT, thread_id INTEGER, "
		 "start_ns INTEGER, duration_ns INTEGER, result INTEGER, parent_id INTEGER, "
		 "status TEXT, recording_id INTEGER, pid INTEGER, tid INTEGER, comm TEXT, "
		 "on_cpu_ns INTEGER, off_cpu_ns INTEGER, at_least_ns INTEGER, function_id "
		 "INTEGER, caller_id INTEGER, sample_id INTEGER, end_sample_id INTEGER, arg1 "
		 "INTEGER, arg2 INTEGER, arg3 INTEGER, arg4 INTEGER, arg5 INTEGER, arg6 "
		 "INTEGER);"
		 "CREATE TABLE lock_waits (recording_id INTEGER, thread_id INTEGER, pid INTEGER,"
		 " tid INTEGER, comm TEXT, start_ns INTEGER, duration_ns INTEGER, address "
		 "INTEGER, name TEXT, kind TEXT, contended INTEGER, status TEXT, error TEXT, "
		 "stack_id INTEGER, sample_id INTEGER, span_id INTEGER, waker_thread_id INTEGER,"
		 " waker_stack_id INTEGER, waker_sample_id INTEGER);"
		 "DROP VIEW IF EXISTS samples;"
		 "CREATE VIEW samples AS\n"
		 "SELECT s.id, s.recording_id, s.event_id,\n"
		 "(SELECT name FROM events WHERE id = s.event_id) AS event,\n"
		 "s.time_ns, s.cpu, s.thread_id,\n"
		 "(SELECT pid FROM threads WHERE id = s.thread_id) AS pid,\n"
		 "(SELECT tid FROM threads WHERE id = s.thread_id) AS tid,\n"
		 "(SELECT text FROM texts WHERE id = s.comm_id) AS comm,\n"
		 "s.period, s.ip,\n"
		 "CASE s.cpumode WHEN 1 THEN 'kernel' WHEN 2 THEN 'user' WHEN 3 THEN 'hypervisor'\n"
		 "WHEN 4 THEN 'guest_kernel' WHEN 5 THEN 'guest_user' END AS mode,\n"
		 "s.function_id,\n"
		 "(SELECT name FROM functions WHERE id = s.function_id) AS function,\n"
		 "(SELECT m.name FROM functions u, modules m\n"
		 "WHERE u.id = s.function_id AND m.id = u.module_id) AS module,\n"
		 "(SELECT file FROM frames WHERE id = s.frame_id) AS file,\n"
		 "(SELECT line FROM frame_rows WHERE id = s.frame_id) AS line,\n"
		 "(SELECT symbol FROM frames WHERE id = s.frame_id) AS symbol,\n"
		 "s.stack_id, s.addr, s.hw_weight,\n"
		 "(SELECT path FROM cgroups\n"
		 "WHERE recording_id = s.recording_id AND kernel_id = s.cgroup_id) AS cgroup,\n"
		 "s.frame_id, (SELECT tier FROM frames WHERE id = s.frame_id) AS tier, s.span_id\n"
		 "FROM sample_rows s;\n"
		 "DROP VIEW IF EXISTS counts;"
		 "CREATE VIEW counts AS\n"
		 "SELECT c.recording_id, c.event_id, e.name AS event, e.cgroup, c.time_ns, c.interval_ns, c.cpu,\n"
		 "c.tid, c.value, c.enabled_ns, c.running_ns, c.estimate, c.run\n"
		 "FROM count_rows c JOIN events e ON e.id = c.event_id;\n" },
	{ .version = 2,
	  .sql = "ALTER TABLE events ADD COLUMN decoded_from INTEGER;"
		 "ALTER TABLE losses ADD COLUMN bytes INTEGER;"
		 "CREATE TABLE spe_records (sample_id INTEGER PRIMARY KEY, op TEXT, traits"
		 " TEXT, events TEXT, total_latency INTEGER, issue_latency INTEGER,"
		 " translation_latency INTEGER, exception_level INTEGER, non_secure INTEGER,"
		 " target INTEGER, target_level INTEGER, previous_target INTEGER, addr_tag"
		 " INTEGER, phys_flags INTEGER, context_el1 INTEGER, context_el2 INTEGER,"
		 " op_bits INTEGER, event_bits INTEGER, source INTEGER, others TEXT);" },
	{ .version = 2,
	  .moves_triggers = true,
	  .sql = "ALTER TABLE stack_rows RENAME TO stack_ends;"
		 "CREATE VIEW stack_rows AS\n"
		 "SELECT s.*,\n"
		 "(WITH RECURSIVE path (next, frame) AS (\n"
		 "SELECT s.node_id, NULL\n"
		 "UNION ALL\n"
		 "SELECT CASE WHEN n.parent_id < n.id THEN n.parent_id END,\n"
		 "CASE WHEN n.repeated THEN -n.frame_id ELSE n.frame_id END\n"
		 "FROM path CROSS JOIN stack_node_rows n ON n.id = path.next)\n"
		 "SELECT '[' || group_concat(frame) || ']' FROM path) AS frame_ids\n"
		 "FROM stack_ends s;" },
	{ .version = 2,
	  .changes_no_answer = true,
	  .table = "stack_ends",
	  .old_columns = "id, node_id, status, depth, frame_ids, gaps",
	  .create =
		  "CREATE TABLE stack_ends (node_id INTEGER REFERENCES stack_node_rows, depth INTEGER,"
		  " status TEXT DEFAULT 'complete', gaps TEXT, id INTEGER PRIMARY KEY)",
	  .values = "node_id, depth, status, gaps, id" },
	{ .version = 2,
	  .changes_no_answer = true,
	  .table = "stack_node_rows",
	  .old_columns = "id, parent_id, function_id, frame_id, repeated, gap",
	  .create =
		  "CREATE TABLE stack_node_rows (parent_id INTEGER REFERENCES stack_node_rows,"
		  " function_id INTEGER REFERENCES functions, frame_id INTEGER REFERENCES frame_rows,"
		  " repeated INTEGER DEFAULT 0, gap INTEGER DEFAULT 0, id INTEGER PRIMARY KEY)",
	  .values = "parent_id, function_id, frame_id, repeated, gap, id" },
	{ .version = 2,
	  .changes_no_answer = true,
	  .table = "sample_rows",
	  .old_columns =
		  "id, recording_id, event_id, period, stack_id, time_ns, cpu, thread_id, comm_id,"
		  " function_id, frame_id, ip, cpumode, addr, hw_weight, cgroup_id, span_id",
	  .create =
		  "CREATE TABLE sample_rows (time_ns INTEGER, stack_id INTEGER REFERENCES stack_ends,"
		  " function_id INTEGER REFERENCES functions, frame_id INTEGER REFERENCES frame_rows,"
		  " ip INTEGER, thread_id INTEGER REFERENCES threads, cpu INTEGER, period INTEGER,"
		  " comm_id INTEGER REFERENCES texts, cpumode INTEGER, event_id INTEGER REFERENCES events,"
		  " recording_id INTEGER REFERENCES recordings, id INTEGER PRIMARY KEY, addr INTEGER,"
		  " hw_weight INTEGER, cgroup_id INTEGER, span_id INTEGER);"
		  "CREATE INDEX samples_by_time ON sample_rows (time_ns)",
	  .values =
		  "time_ns, stack_id, function_id, frame_id, ip, thread_id, cpu, period, comm_id, cpumode,"
		  " event_id, recording_id, id, addr, hw_weight, cgroup_id, span_id" },
	{ 0 },
};
