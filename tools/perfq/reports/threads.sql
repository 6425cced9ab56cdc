-- threads: the busiest threads, each under its last name. An exec begins a new row.
WITH thread_weights AS (
  SELECT s.thread_id, count(*) AS samples, sum({weight}) AS period
  FROM samples s
  WHERE {samples}
  GROUP BY s.thread_id)
SELECT {event} AS event, p.recording_id, w.thread_id, p.pid, t.tid, t.comm, w.samples, w.period,
       100.0 * w.period / sum(w.period) OVER () AS percent,
       sum(w.samples) OVER () AS event_samples, sum(w.period) OVER () AS event_period
FROM thread_weights w
LEFT JOIN threads t ON t.id = w.thread_id
LEFT JOIN processes p ON p.id = t.process_id
ORDER BY w.period DESC, t.tid
LIMIT {limit};
