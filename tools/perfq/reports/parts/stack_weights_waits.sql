{wait_weights},
stack_weights AS (
  SELECT *, 0 AS first_depth, 0 AS own_depth, NULL AS preempted FROM (
    {sampled_stacks})
  UNION ALL
  SELECT stack_id, samples, period, (SELECT frame_ids FROM {db}stack_rows WHERE id = stack_id),
         (SELECT gaps FROM {db}stack_rows WHERE id = stack_id), first_depth, own_depth, preempted
  FROM wait_weights
  LIMIT -1),
-- The whole that percentages refer to.
whole AS (SELECT sum(samples) AS samples, sum(period) AS period FROM stack_weights)
