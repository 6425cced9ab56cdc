-- processes: the tree of programs, each one's children in the order of their starts. A program
-- lasts until its process ends, so one that executes another has that as a child.
WITH RECURSIVE
-- A fork that does nothing but execute a program is the beginning of that program's row.
forks AS (
  SELECT f.id, f.parent_id, f.start_ns, max(c.id) AS program_id
  FROM processes f JOIN processes c ON c.parent_id = f.id
  JOIN processes parent ON parent.id = f.parent_id AND parent.pid <> f.pid
  GROUP BY f.id
  HAVING count(*) = 1 AND max(c.pid) = f.pid),
programs AS (
  SELECT p.id, p.recording_id, p.pid, p.comm, p.argv, ifnull(f.parent_id, p.parent_id) AS parent_id,
         coalesce(f.start_ns, p.start_ns, r.start_ns) AS start_ns, p.end_ns, r.end_ns AS last_ns,
         (SELECT start_ns FROM recordings WHERE id = {recording_run}) AS origin_ns
  FROM processes p JOIN recordings r ON r.id = p.recording_id
  LEFT JOIN forks f ON f.program_id = p.id
  WHERE {recordings} AND p.pid > 0 AND p.id NOT IN (SELECT id FROM forks) LIMIT -1),
own AS (
  SELECT ifnull(f.program_id, t.process_id) AS id, sum(s.ns) AS cpu_ns
  FROM (SELECT s.thread_id, sum({sample_weight}) AS ns FROM samples s WHERE {samples} GROUP BY 1) s
  JOIN threads t ON t.id = s.thread_id LEFT JOIN forks f ON f.id = t.process_id
  GROUP BY 1),
with_spans AS (
  SELECT DISTINCT ifnull(f.program_id, t.process_id) AS id
  FROM spans p JOIN threads t ON t.id = p.thread_id LEFT JOIN forks f ON f.id = t.process_id
  WHERE {by_span} AND {spans}),
-- Each program with itself and all its descendants.
kin (id, pid, descendant_id) AS (
  SELECT id, pid, id FROM programs
  UNION ALL
  SELECT k.id, k.pid, c.id FROM kin k JOIN programs c ON c.parent_id = k.descendant_id
  WHERE c.id > c.parent_id),
totals AS (
  SELECT k.id, ifnull(sum(own.cpu_ns), 0) AS cpu_ns,
         max(CASE WHEN d.pid = k.pid THEN ifnull(d.end_ns, d.last_ns) END) AS end_ns,
         max(d.pid = k.pid AND d.end_ns IS NULL) AS is_running, max(d.id IN with_spans) AS leads_to_span
  FROM kin k JOIN programs d ON d.id = k.descendant_id LEFT JOIN own ON own.id = d.id
  GROUP BY k.id),
-- The queue is ordered so that the walk is depth first. Without a LIMIT, some versions of SQLite
-- drop that order.
walk (depth, recording_id, start_ns, id) AS (
  SELECT 0, recording_id, start_ns, id FROM programs p WHERE {roots}
  UNION ALL
  SELECT w.depth + 1, c.recording_id, c.start_ns, c.id
  FROM walk w JOIN programs c ON c.parent_id = w.id AND c.id > w.id
  ORDER BY 1 DESC, 2, 3, 4 LIMIT -1)
SELECT w.depth, p.id AS process_id, p.parent_id, p.recording_id, p.pid, p.comm, p.start_ns,
       p.start_ns - p.origin_ns AS offset_ns, 1000000 AS step_ns, t.end_ns - p.start_ns AS wall_ns,
       CASE WHEN {event} NOT NULL THEN ifnull(own.cpu_ns, 0) END AS cpu_ns,
       CASE WHEN {event} NOT NULL THEN t.cpu_ns END AS total_cpu_ns,
       CASE WHEN t.is_running THEN 'running' END AS status, p.argv,
       -- A control character, or a byte that the database writes as \xNN, takes the form $'...'.
       ifnull((SELECT group_concat(CASE
                 WHEN value GLOB '*[' || char(1) || '-' || char(31, 127) || ']*' OR instr(value, '\x')
                 THEN '$''' || replace(replace(replace(replace(value, '\', '\\'), '\\x', '\x'),
                                               '''', '\'''), char(10), '\n') || ''''
                 WHEN value = '' OR value GLOB '*[^-A-Za-z0-9_@%+=:,./]*'
                      OR key = 0 AND instr(value, '=')
                 THEN '''' || replace(value, '''', '''\''''') || ''''
                 ELSE value END, ' ')
               FROM json_each(p.argv)), p.comm) AS command
FROM walk w CROSS JOIN programs p ON p.id = w.id
JOIN totals t ON t.id = p.id LEFT JOIN own ON own.id = p.id
WHERE t.leads_to_span OR NOT {by_span}
LIMIT {limit};
