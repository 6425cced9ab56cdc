{wait_weights},
stack_weights AS (
  SELECT *, 0 AS first_depth, 0 AS own_depth, NULL AS preempted FROM (
    {sampled_stacks})
  UNION ALL
  SELECT stack_id, samples, period, first_depth, own_depth, preempted FROM wait_weights),
-- The whole that percentages refer to.
whole AS (SELECT sum(samples) AS samples, sum(period) AS period FROM stack_weights)
