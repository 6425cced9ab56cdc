-- What stack_weights.sql gives, from the table that tree/sums.c made.
stack_weights AS (SELECT * FROM {sums}),
whole AS (SELECT sum(samples) AS samples, sum(period) AS period FROM {sums})
