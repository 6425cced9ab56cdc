SELECT s.stack_id, count(*) AS samples, sum({sample_weight}) AS period,
           (SELECT frame_ids FROM {db}stack_rows WHERE id = s.stack_id) AS frame_ids,
           (SELECT gaps FROM {db}stack_rows WHERE id = s.stack_id) AS gaps
    FROM {db}samples s
    WHERE {samples}
    GROUP BY s.stack_id
