-- A wait is shared among the intervals that it spans.
pieces (run, function_id, is_wait, samples, offset_ns, rest) AS (
  SELECT {sample_run}, s.function_id, s.preempted NOT NULL, {counts_as},
         s.time_ns - (SELECT start_ns FROM recordings WHERE id = {sample_run}), s.weight
  FROM {weighed}
    AND s.time_ns IS NOT NULL
  UNION ALL
  SELECT run, function_id, true, 0, offset_ns + ns - offset_ns % ns, rest - (ns - offset_ns % ns)
  FROM pieces, step
  WHERE is_wait AND rest > ns - offset_ns % ns),
run_slots AS (
  SELECT offset_ns / ns AS slot, function_id, run, sum(samples) AS samples,
         sum(CASE WHEN is_wait THEN min(rest, ns - offset_ns % ns) ELSE rest END) AS period
  FROM pieces, step
  GROUP BY 1, 2, 3)
