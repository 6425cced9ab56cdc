{stack_weights},
-- A stack counts for the total of each function on it, once however often that recurs, and for
-- the self of its innermost one.
function_weights AS (
  SELECT function_id, sum(self_samples) AS self_samples, sum(total_samples) AS total_samples,
         sum(self_period) AS self_period, sum(total_period) AS total_period
  FROM (SELECT f.function_id, 0 AS self_samples, sum(w.samples) AS total_samples,
               0 AS self_period, sum(w.period) AS total_period
        FROM stack_weights w CROSS JOIN {db}stack_functions f ON f.stack_id = w.stack_id
        GROUP BY f.function_id
        UNION ALL
        SELECT n.function_id, sum(w.samples), 0, sum(w.period), 0
        FROM stack_weights w
        CROSS JOIN {db}stacks k ON k.id = w.stack_id
        CROSS JOIN {db}stack_nodes n ON n.id = k.node_id
        GROUP BY n.function_id)
  GROUP BY function_id)
