-- Each function's own samples, from the totals that perf2sql stored.
self_weights AS (
  SELECT function_id, sum(self_samples) AS samples,
         sum(coalesce(self_period, self_samples)) AS period
  FROM {db}profile
  WHERE event_id IN (SELECT e.id FROM {db}events e WHERE {events}) AND self_samples > 0
  GROUP BY function_id)
