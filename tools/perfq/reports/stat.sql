-- stat: what each counter counted. estimate makes up for the time that a counter had to share its
-- hardware, and amount is that in the event's unit. A counter that never ran has NULL. For the runs
-- of rec --stat -r, these are means.
WITH runs AS (
  SELECT c.recording_id, c.event_id, c.event, c.cgroup, c.run, sum(c.value) AS value,
         sum(c.estimate) AS estimate, sum(c.estimate) * coalesce(e.scale, 1) AS amount, e.unit,
         sum(c.enabled_ns) AS enabled_ns, sum(c.running_ns) AS running_ns
  FROM counts c JOIN events e ON e.id = c.event_id
  WHERE {counts}
  GROUP BY c.event_id, c.run)
SELECT recording_id, event_id, event, cgroup, sum(value) / count(value) AS value,
       sum(estimate) / count(estimate) AS estimate,
       CASE WHEN count(*) > 1 THEN avg(amount) ELSE amount END AS amount, unit,
       sum(enabled_ns) / count(*) AS enabled_ns, sum(running_ns) / count(*) AS running_ns,
       100.0 * sum(running_ns) / sum(enabled_ns) AS running_percent, nullif(count(run), 0) AS runs,
       CASE WHEN count(run) THEN 100.0 * (max(amount) - min(amount)) / avg(amount) END AS range_percent
FROM runs
GROUP BY event_id
ORDER BY event_id
LIMIT {limit};
