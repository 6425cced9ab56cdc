-- The chosen waits, added up by stack. Each weighs its length.
stack_weights AS (
  SELECT o.stack_id, count(*) AS samples, sum(o.duration_ns) AS period
  FROM {db}off_cpu o
  WHERE {off_cpu} AND o.stack_id NOT NULL
  GROUP BY o.stack_id),
-- The whole that percentages refer to.
whole AS (SELECT sum(samples) AS samples, sum(period) AS period FROM stack_weights)
