{stack_weights},
-- A stack counts for the total of each function on it, once however often that recurs, and for the
-- self of one. A wait that has no stack gets a row without a function.
frame_weights AS (
  SELECT abs(j.value) AS frame_id, ifnull(j.key = w.own_depth, true) AS is_self,
         ifnull(j.value > 0, true) AS is_total, w.preempted, sum(w.samples) AS samples,
         sum(w.period) AS period
  FROM stack_weights w
  LEFT JOIN json_each(w.frame_ids) j
  WHERE ifnull(j.key >= w.first_depth, w.preempted NOT NULL)
  GROUP BY 1, 2, 3, 4),
function_weights AS (
  SELECT (SELECT function_id FROM {db}frames WHERE id = frame_id) AS function_id,
         sum(is_self * samples) AS self_samples, sum(is_total * samples) AS total_samples,
         sum(is_self * period) AS self_period, sum(is_total * period) AS total_period,
         sum(is_self * period * (NOT preempted)) AS self_blocked_ns,
         sum(is_total * period * (NOT preempted)) AS total_blocked_ns,
         sum(is_self * period * preempted) AS self_preempted_ns,
         sum(is_total * period * preempted) AS total_preempted_ns
  FROM frame_weights
  GROUP BY 1)
