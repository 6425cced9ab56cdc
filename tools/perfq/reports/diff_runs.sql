-- What each run of one side of a diff adds up to. Its time blocked is NULL if that was not recorded.
WITH
{recording_weights},
waited AS (
  SELECT o.recording_id, total(o.duration_ns * NOT o.preempted) AS blocked,
         total(o.duration_ns * o.preempted) AS preempted
  FROM {db}off_cpu o WHERE {with_waits} AND {off_cpu} GROUP BY 1)
SELECT total(w.samples), total(w.period), max(r.end_ns) - min(r.start_ns),
       sum(ifnull(t.blocked, (SELECT 0 FROM {db}parallelism p
                              CROSS JOIN {db}samples s ON s.id = p.sample_id
                              WHERE {with_waits} AND s.recording_id = r.id))),
       total(t.preempted)
FROM {db}recordings r
LEFT JOIN recording_weights w ON w.recording_id = r.id
LEFT JOIN waited t ON t.recording_id = r.id
WHERE {compared}
GROUP BY {recording_run};
