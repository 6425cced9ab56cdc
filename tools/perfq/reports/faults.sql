-- faults: page faults by the mapping that held the address. The kernel reports a mapping again
-- each time that it grows, and those count as one, under the last one's id. pages counts the
-- distinct 4 KiB pages, which is known only if every fault was a sample.
WITH mapping_weights AS (
  SELECT max(m.id) AS mapping_id, m.process_id, m.path, min(m.address) AS address,
         max(m.address + m.size) - min(m.address) AS size, count(*) AS samples,
         sum({weight}) AS period, count(DISTINCT a.addr >> 12) AS pages
  FROM memory_accesses a JOIN samples s ON s.id = a.sample_id
  LEFT JOIN mappings m ON m.id = a.mapping_id
  WHERE {samples}
  GROUP BY m.recording_id, m.process_id, m.path,
           CASE WHEN m.path NOT IN ('[heap]', '[stack]') THEN m.address END)
SELECT {event} AS event, w.mapping_id, p.pid, p.comm, w.path, w.address, w.size, w.samples,
       w.period,
       CASE WHEN (SELECT min(e.period IS e.samples) FROM events e WHERE {events} AND e.samples > 0)
            THEN w.pages END AS pages,
       100.0 * w.period / sum(w.period) OVER () AS percent,
       sum(w.samples) OVER () AS event_samples, sum(w.period) OVER () AS event_period
FROM mapping_weights w
LEFT JOIN processes p ON p.id = w.process_id
ORDER BY w.period DESC, w.address
LIMIT {limit};
