run_slots AS (
  SELECT (s.time_ns - (SELECT start_ns FROM recordings WHERE id = {sample_run}))
           / (SELECT ns FROM step) AS slot,
         s.function_id, {sample_run} AS run, count(*) AS samples,
         sum({weight}) AS period
  FROM samples s
  WHERE {samples}
    AND s.time_ns IS NOT NULL
  GROUP BY 1, 2, 3)
