{stack_weights},
-- A line counts once for a sample, however often it is on the stack.
hits AS (
  SELECT a.owner, a.file, a.line, a.address, max(h.depth = h.own_depth) AS own, h.samples, h.period,
         min(a.function_id) AS least_id, max(a.function_id) AS greatest_id
  FROM (SELECT w.stack_id, w.preempted, w.own_depth, w.samples, w.period, j.key AS depth,
               abs(j.value) AS frame_id
        FROM stack_weights w
        CROSS JOIN json_each(w.frame_ids) j
        WHERE abs(j.value) IN (SELECT id FROM places) AND j.key >= w.first_depth) h
  JOIN places a ON a.id = h.frame_id
  GROUP BY h.stack_id, h.preempted, a.owner, a.line, a.address, a.file)
