-- tree: the call tree, outermost callers first and each one's heaviest callee next. Calls from
-- different places in a function are merged. A row [gap] stands where callers may be missing,
-- and a wait ends in [blocked] or [preempted].
WITH RECURSIVE
{branches},
-- The queue is ordered so that the walk is depth first. Without a LIMIT, some versions of SQLite
-- drop that order.
walk (depth, total_period, function_id, id, self_samples, total_samples, self_period) AS (
  SELECT -1, 0, NULL, 0, 0, 0, 0
  UNION ALL
  SELECT w.depth + 1, b.total_period, b.function_id, b.id, b.self_samples, b.total_samples,
         b.self_period
  FROM walk w CROSS JOIN branches b ON b.parent_id = w.id
  ORDER BY 1 DESC, 2 DESC, 3 LIMIT -1)
SELECT {event} AS event, w.depth, f.id AS function_id,
       CASE w.function_id WHEN -1 THEN '[gap]' WHEN -2 THEN '[blocked]' WHEN -3 THEN '[preempted]'
            ELSE {function_name} END AS function,
       m.name AS module, w.self_samples, w.total_samples, w.self_period, w.total_period,
       100.0 * w.self_period / whole.period AS self_percent,
       100.0 * w.total_period / whole.period AS total_percent,
       whole.samples AS event_samples, whole.period AS event_period,
       {defined_at} AS defined_at
FROM walk w CROSS JOIN whole
LEFT JOIN functions f ON f.id = w.function_id
LEFT JOIN modules m ON m.id = f.module_id
WHERE w.depth >= 0
LIMIT {limit};
