-- The whole that percentages refer to.
whole AS (
  SELECT sum(e.samples) AS samples, sum(coalesce(e.period, e.samples)) AS period
  FROM {db}events e
  WHERE {events}),
-- Each function's weight, from the totals that perf2sql stored.
function_weights AS (
  SELECT function_id, sum(self_samples) AS self_samples, sum(total_samples) AS total_samples,
         sum(coalesce(self_period, self_samples)) AS self_period,
         sum(coalesce(total_period, total_samples)) AS total_period,
         NULL AS self_blocked_ns, NULL AS total_blocked_ns, NULL AS self_preempted_ns,
         NULL AS total_preempted_ns
  FROM {db}profile
  WHERE event_id IN (SELECT e.id FROM {db}events e WHERE {events})
  GROUP BY function_id)
