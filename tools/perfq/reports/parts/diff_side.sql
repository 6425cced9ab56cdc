WITH
{function_weights}
SELECT {function_name} AS function, f.linkage_name,
       m.name AS module, w.self_samples, w.total_samples, w.self_period, w.total_period
FROM function_weights w
LEFT JOIN {db}functions f ON f.id = w.function_id
LEFT JOIN {db}modules m ON m.id = f.module_id
