SELECT s.stack_id, count(*) AS samples, sum({sample_weight}) AS period
    FROM {db}samples s
    WHERE {samples}
    GROUP BY s.stack_id
