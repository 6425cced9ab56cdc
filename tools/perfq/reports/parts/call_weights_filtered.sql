{stack_weights},
-- Each frame of the wanted function, with the function next to it.
hits AS (
  SELECT w.stack_id, w.preempted, w.samples, w.period, j.value > 0 AS outermost,
         (SELECT function_id FROM frames WHERE id = abs(j.value)) AS own_id,
         CASE WHEN j.key {step} < w.first_depth THEN NULL
              WHEN substr(w.gaps, 1 + {callee_depth}, 1) = '1' THEN -1
              ELSE abs(json_extract(w.frame_ids, '$[' || (j.key {step}) || ']')) END AS other_frame
  FROM stack_weights w
  CROSS JOIN json_each(w.frame_ids) j
  WHERE abs(j.value) IN (SELECT id FROM frames WHERE function_id IN wanted)
    AND j.key >= w.first_depth),
own_weights AS (
  SELECT own_id AS function_id, sum(period) AS period FROM hits WHERE outermost GROUP BY own_id),
-- A call counts once for a sample, however often it recurs on the stack.
call_weights AS (
  SELECT own_id, other_id, sum(samples) AS samples, sum(period) AS period
  FROM (SELECT DISTINCT h.stack_id, h.preempted, h.own_id, h.samples, h.period,
               CASE h.other_frame WHEN -1 THEN -1
                 ELSE (SELECT function_id FROM frames WHERE id = h.other_frame) END AS other_id
        FROM hits h
        WHERE h.other_frame NOT NULL)
  GROUP BY 1, 2)
