-- threads: the busiest threads, each under its last name. An exec begins a new row.
WITH thread_weights AS (
  SELECT s.thread_id, sum({counts_as}) AS samples, sum({weight}) AS period,
         sum({weight} * (NOT {preempted})) AS blocked_ns, sum({weight} * {preempted}) AS preempted_ns
  FROM {weighed}
  GROUP BY s.thread_id)
SELECT {event} AS event, p.recording_id, w.thread_id, p.pid, t.tid, t.comm, w.samples, w.period,
       100.0 * w.period / sum(w.period) OVER () AS percent,
       sum(w.samples) OVER () AS event_samples, sum(w.period) OVER () AS event_period,
       w.blocked_ns, w.preempted_ns
FROM thread_weights w
LEFT JOIN threads t ON t.id = w.thread_id
LEFT JOIN processes p ON p.id = t.process_id
ORDER BY w.period DESC, t.tid
LIMIT {limit};
