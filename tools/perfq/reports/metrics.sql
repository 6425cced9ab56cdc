-- The ratios of stat. They belong to no one event, CPU or thread, so those filters leave none.
SELECT c.recording_id, c.metric, c.modes, c.cgroup, sum(c.numerator) / sum(c.denominator) AS value,
       c.unit, CASE WHEN max(c.estimated) THEN 'estimate' END AS basis
FROM (SELECT *, NULL AS event_id, NULL AS cpu, NULL AS tid FROM metrics) c
WHERE {counts}
GROUP BY c.recording_id, c.cgroup, c.metric, c.modes
LIMIT {limit};
