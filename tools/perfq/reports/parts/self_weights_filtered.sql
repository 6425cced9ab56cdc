-- Each function's own samples, among those chosen.
self_weights AS (
  SELECT s.function_id, count(*) AS samples, sum({weight}) AS period
  FROM {db}samples s
  WHERE {samples}
  GROUP BY s.function_id)
