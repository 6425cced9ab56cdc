-- What each run of one side of a diff adds up to. Its time blocked is NULL if that was not recorded.
WITH
{recording_weights},
blocked AS (
  SELECT o.recording_id, total(o.duration_ns * NOT o.preempted) AS ns
  FROM {db}off_cpu o WHERE {with_waits} AND {off_cpu} GROUP BY 1)
SELECT total(w.samples), total(w.period), max(r.end_ns) - min(r.start_ns),
       sum(ifnull(b.ns, CASE WHEN r.command GLOB '* --off-cpu *' OR r.command GLOB '* --latency *'
                               OR r.command GLOB '* --switch-events *' THEN 0 END))
FROM {db}recordings r
LEFT JOIN recording_weights w ON w.recording_id = r.id
LEFT JOIN blocked b ON b.recording_id = r.id
WHERE {compared}
GROUP BY {recording_run};
