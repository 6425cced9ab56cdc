-- stat: what each counter counted. estimate makes up for the time that a counter had to share its
-- hardware, and amount is that in the event's unit. A counter that never ran has NULL.
SELECT c.recording_id, c.event_id, c.event, c.cgroup, sum(c.value) AS value,
       sum(c.estimate) AS estimate, sum(c.estimate) * coalesce(e.scale, 1) AS amount, e.unit,
       sum(c.enabled_ns) AS enabled_ns, sum(c.running_ns) AS running_ns,
       100.0 * sum(c.running_ns) / sum(c.enabled_ns) AS running_percent
FROM counts c JOIN events e ON e.id = c.event_id
WHERE {counts}
GROUP BY c.event_id
ORDER BY c.event_id
LIMIT {limit};
