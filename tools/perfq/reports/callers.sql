-- callers: who calls a function. percent is the share of that function's total, and
-- total_percent the share of everything. Where several match, callee_label says which a row is of.
-- The row [gap], whose id is -1 until the end, has the calls whose caller is missing.
WITH
{wanted},
{call_weights}
SELECT {event} AS event, nullif(c.other_id, -1) AS caller_id,
       CASE c.other_id WHEN -1 THEN '[gap]' ELSE {function_name} END AS caller,
       m.name AS module, c.own_id AS callee_id, l.name AS callee,
       c.samples, c.period, 100.0 * c.period / own.period AS percent,
       100.0 * c.period / whole.period AS total_percent,
       whole.samples AS event_samples, whole.period AS event_period, l.label AS callee_label,
       {defined_at} AS defined_at
FROM whole CROSS JOIN call_weights c
JOIN own_weights own ON own.function_id = c.own_id
JOIN labelled l ON l.id = c.own_id
LEFT JOIN functions f ON f.id = c.other_id
LEFT JOIN modules m ON m.id = f.module_id
ORDER BY c.period DESC, caller
LIMIT {limit};
