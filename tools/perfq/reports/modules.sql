-- modules: the programs and libraries whose own code was sampled most, and whether they had names.
WITH
{self_weights},
module_weights AS (
  SELECT f.module_id, sum(w.samples) AS samples, sum(w.period) AS period
  FROM self_weights w LEFT JOIN functions f ON f.id = w.function_id
  GROUP BY f.module_id)
SELECT {event} AS event, w.module_id, m.name AS module, m.path, m.build_id, m.symbol_status,
       w.samples AS self_samples, w.period AS self_period,
       100.0 * w.period / sum(w.period) OVER () AS self_percent,
       sum(w.samples) OVER () AS event_samples, sum(w.period) OVER () AS event_period
FROM module_weights w LEFT JOIN modules m ON m.id = w.module_id
ORDER BY w.period DESC, m.name
LIMIT {limit};
