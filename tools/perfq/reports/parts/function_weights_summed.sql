-- What function_weights_filtered.sql gives, from the tables that tree/sums.c made.
whole AS (SELECT * FROM {sums}_whole),
function_weights AS (
  SELECT *, NULL AS self_blocked_ns, NULL AS total_blocked_ns, NULL AS self_preempted_ns,
         NULL AS total_preempted_ns
  FROM {sums})
