-- callers: who calls a function. percent is the share of that function's total, and
-- total_percent the share of everything.
WITH
wanted AS (SELECT f.id FROM functions f WHERE {function}),
{call_weights}
SELECT {event} AS event, c.other_id AS caller_id,
       {function_name} AS caller,
       m.name AS module, c.own_id AS callee_id,
       (SELECT {function_name}
        FROM functions f JOIN modules m ON m.id = f.module_id WHERE f.id = c.own_id) AS callee,
       c.samples, c.period, 100.0 * c.period / own.period AS percent,
       100.0 * c.period / whole.period AS total_percent,
       whole.samples AS event_samples, whole.period AS event_period
FROM whole CROSS JOIN call_weights c
JOIN own_weights own ON own.function_id = c.own_id
LEFT JOIN functions f ON f.id = c.other_id
LEFT JOIN modules m ON m.id = f.module_id
ORDER BY c.period DESC, caller
LIMIT {limit};
