(WITH
  {wait_weights}
  SELECT s.stack_id, s.function_id, s.recording_id, s.thread_id, s.time_ns,
         {sample_weight} AS weight, 0 AS first_depth, NULL AS preempted
  FROM {db}samples s
  WHERE {samples}
  UNION ALL
  SELECT o.stack_id, w.function_id, o.recording_id, o.thread_id, o.start_ns, o.duration_ns,
         w.first_depth, o.preempted
  FROM {db}off_cpu o CROSS JOIN wait_weights w
  WHERE w.stack_id IS o.stack_id AND w.preempted = o.preempted AND {off_cpu}) s
  WHERE true
