-- The sampled events of summary: how many samples were kept and lost, and how many have a name.
WITH
named AS (
  SELECT event_id, sum(self_samples) AS samples FROM profile WHERE function IS NOT NULL GROUP BY 1),
lost AS (
  SELECT event_id, sum(count) AS count FROM losses WHERE kind IN ('ring', 'hardware') GROUP BY 1)
SELECT l.label AS event, sum(e.samples) AS samples, sum(e.period) AS period,
       coalesce(sum(lost.count), 0) AS lost,
       100 * total(named.samples) / sum(e.samples) AS named_percent
FROM events e
JOIN event_labels l ON l.event_id = e.id
JOIN recordings r ON r.id = e.recording_id
LEFT JOIN named ON named.event_id = e.id
LEFT JOIN lost ON lost.event_id = e.id
WHERE {recordings}
GROUP BY l.label
HAVING sum(e.samples) > 0 OR sum(lost.count) > 0
ORDER BY min(e.id);
