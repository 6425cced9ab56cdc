-- The chosen samples, added up by stack: there are far fewer stacks than samples.
stack_weights AS (
  SELECT s.stack_id, count(*) AS samples, sum({weight}) AS period
  FROM {db}samples s
  WHERE {samples}
  GROUP BY s.stack_id),
-- The whole that percentages refer to.
whole AS (SELECT sum(samples) AS samples, sum(period) AS period FROM stack_weights)
