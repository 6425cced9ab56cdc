-- Each function's own samples, among those chosen.
self_weights AS (
  SELECT s.function_id, sum({counts_as}) AS samples, sum({weight}) AS period
  FROM {weighed}
  GROUP BY s.function_id)
