-- The chosen samples, added up by stack: there are far fewer stacks than samples. frame_ids lists a
-- stack's frames from the innermost, negated where the function recurs further out, and gaps has a 1
-- for each that the next need not have called. The last three columns matter only for waits.
stack_weights AS (
  SELECT *, 0 AS first_depth, 0 AS own_depth, NULL AS preempted FROM (
    {sampled_stacks})),
-- The whole that percentages refer to.
whole AS (SELECT sum(samples) AS samples, sum(period) AS period FROM stack_weights)
