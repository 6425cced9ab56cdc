-- Why one side of a diff cannot be judged, if so. A busy machine's timer is always late for a few
-- samples, and a CPU is often throttled as it seeks its period, so 1% of those is let pass.
WITH
chosen AS (SELECT * FROM {db}recordings r WHERE {compared}),
sampled AS (SELECT * FROM {db}events e WHERE {events})
SELECT path, 'is ' || status FROM chosen WHERE status <> 'complete'
UNION ALL
SELECT r.path, 'has a problem: ' || p.message
FROM chosen r JOIN {db}problems p ON p.recording_id = r.id
WHERE p.kind IN ('lost_records', 'losses_unknown', 'size_limit', 'malformed_record', 'unknown_event',
                 'uncertain_waits', 'cpu_late')
   OR (p.kind IN ('multiplexed', 'low_coverage') AND p.subject IN (SELECT name FROM sampled))
   OR ((p.kind = 'trace_without_mappings' OR p.subject IN ('trace_truncated', 'trace_missing'))
       AND r.id IN (SELECT recording_id FROM sampled WHERE decoded_from))
UNION ALL
SELECT r.path, 'lacks over 1% of its samples, which were dropped or throttled; sample less often'
FROM chosen r JOIN {db}losses l ON l.recording_id = r.id JOIN sampled e ON e.id = l.event_id
GROUP BY e.id
HAVING 100 * total(l.count * (l.kind = 'hardware')) > e.samples
    OR 100 * total(l.duration_ns) > r.end_ns - r.start_ns
UNION ALL
SELECT path, 'is a later part of a run, and the part before it is missing'
FROM chosen
WHERE id IN (SELECT recording_id FROM {db}facts WHERE key = 'midway')
  AND id NOT IN (SELECT recording_id FROM {db}facts WHERE key = 'wrapped_ns' AND value = '0')
  AND start_ns NOT IN (SELECT end_ns FROM chosen WHERE end_ns NOT NULL)
UNION ALL
SELECT path, 'is an earlier part of a run, and the part after it is missing'
FROM chosen
WHERE id IN (SELECT recording_id FROM {db}facts WHERE key = 'continued' AND value = '1')
  AND end_ns NOT IN (SELECT start_ns FROM chosen WHERE start_ns NOT NULL)
UNION ALL
SELECT r.path, 'has no samples of ' || {event}
FROM chosen r JOIN sampled e ON e.recording_id = r.id
GROUP BY {recording_run}
HAVING sum(e.samples) = 0
LIMIT 1;
