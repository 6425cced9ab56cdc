run_lengths AS (
  SELECT first.id AS run, max(r.end_ns - first.start_ns) AS ns
  FROM recordings r JOIN recordings first ON first.id = {recording_run}
  WHERE {recordings}
  GROUP BY first.id),
-- Unless one is given, the interval is the shortest of 1, 2, 5, 10, 20... us that makes at most
-- 40 rows.
powers (ns) AS (SELECT 1000 UNION ALL SELECT 10 * ns FROM powers WHERE ns < 1e17),
step (ns) AS (
  SELECT coalesce({interval}, min(ns * factor), 1000000000)
  FROM powers, (SELECT 1 AS factor UNION SELECT 2 UNION SELECT 5)
  WHERE 40.0 * ns * factor >= (SELECT min(max(l.ns), {to}) - {from} FROM run_lengths l))
