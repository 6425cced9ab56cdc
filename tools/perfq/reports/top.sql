-- top: the hottest functions. Self is what was sampled in a function's own code; total adds
-- whatever it called.
WITH
{function_weights}
SELECT {event} AS event, w.function_id,
       {function_name} AS function,
       m.name AS module, w.self_samples, w.total_samples, w.self_period, w.total_period,
       100.0 * w.self_period / whole.period AS self_percent,
       100.0 * w.total_period / whole.period AS total_percent,
       whole.samples AS event_samples, whole.period AS event_period,
       w.self_blocked_ns, w.total_blocked_ns, w.self_preempted_ns, w.total_preempted_ns,
       {defined_at} AS defined_at
FROM whole CROSS JOIN function_weights w
LEFT JOIN functions f ON f.id = w.function_id
LEFT JOIN modules m ON m.id = f.module_id
ORDER BY w.{by}_period DESC, w.total_period DESC, w.self_period DESC, function
LIMIT {limit};
