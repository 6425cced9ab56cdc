-- lines: where in a function its samples fall. Self was sampled on the line itself; total adds
-- the calls made from it. Code without line information is listed by address. perfq reads the
-- source column from the file.
WITH
{places},
{line_hits},
line_weights AS (
  SELECT CASE WHEN min(least_id) = max(greatest_id) THEN min(least_id) END AS function_id,
         owner, file, line, address, sum(own * samples) AS self_samples,
         sum(samples) AS total_samples, sum(own * period) AS self_period,
         sum(period) AS total_period
  FROM hits
  GROUP BY owner, line, address, file),
hottest AS (
  SELECT {event} AS event, w.function_id,
         {function_name} AS function,
         m.name AS module, w.file, w.line, w.address,
         -- The rtrim leaves the file's folder, so this is its base name.
         coalesce(substr(w.file, length(rtrim(w.file, replace(w.file, '/', ''))) + 1) ||
                    ifnull(':' || w.line, CASE WHEN w.address IS NULL THEN '' END),
                  CASE WHEN w.address NOT NULL THEN printf('0x%x', w.address) END) AS place,
         w.self_samples, w.total_samples, w.self_period, w.total_period,
         100.0 * w.self_period / whole.period AS self_percent,
         100.0 * w.total_period / whole.period AS total_percent,
         whole.samples AS event_samples, whole.period AS event_period
  FROM whole CROSS JOIN line_weights w
  JOIN functions f ON f.id = w.owner
  LEFT JOIN modules m ON m.id = f.module_id
  ORDER BY w.{by}_period DESC, w.total_period DESC, w.line, w.address
  LIMIT {limit})
SELECT *, {source} AS source
FROM hottest
ORDER BY {by}_period DESC, total_period DESC, line, address;
