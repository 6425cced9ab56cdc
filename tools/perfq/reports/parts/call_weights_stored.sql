-- The whole that total_percent refers to.
whole AS (
  SELECT sum(e.samples) AS samples, sum(coalesce(e.period, e.samples)) AS period
  FROM events e
  WHERE {events}),
-- The weight of the function that was asked about, and of its calls, as perf2sql stored them.
own_weights AS (
  SELECT function_id, sum(coalesce(total_period, total_samples)) AS period
  FROM profile
  WHERE function_id IN wanted AND event_id IN (SELECT e.id FROM events e WHERE {events})
  GROUP BY function_id),
call_weights AS (
  SELECT {own_side}_id AS own_id, {other_side}_id AS other_id, sum(samples) AS samples,
         sum(coalesce(period, samples)) AS period
  FROM calls
  WHERE {own_side}_id IN wanted AND event_id IN (SELECT e.id FROM events e WHERE {events})
  GROUP BY 1, 2
  UNION ALL
  SELECT function_id, -1, sum(samples), sum(coalesce(period, samples))
  FROM call_gaps
  WHERE missing = '{other_side}' AND function_id IN wanted
    AND event_id IN (SELECT e.id FROM events e WHERE {events})
  GROUP BY 1)
