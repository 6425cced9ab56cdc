-- annotate: every instruction of a function, with the samples that fell on it. A stock sqlite3 has
-- the instructions of only the hottest functions, unless perf2sql was given --instructions all.
WITH
shown (id) AS ({annotated}),
frame_weights AS (
  SELECT s.frame_id, count(*) AS samples, sum({weight}) AS period FROM {weighed} GROUP BY 1),
whole AS (SELECT sum(samples) AS samples, sum(period) AS period FROM frame_weights),
listing AS (SELECT * FROM instructions WHERE function_id IN shown),
-- A sample belongs to the last instruction that begins at or before its address.
placed AS (
  SELECT function_id, samples, period, is_target,
         max(start) OVER (PARTITION BY function_id ORDER BY address) AS address
  FROM (SELECT function_id, address, address AS start, 0 AS samples, 0 AS period, 0 AS is_target
        FROM listing
        UNION ALL
        SELECT a.symbol_id, a.address, NULL, w.samples, w.period, 0
        FROM frame_weights w CROSS JOIN frames a ON a.id = w.frame_id WHERE a.symbol_id IN shown
        UNION ALL
        SELECT i.function_id, i.target, NULL, 0, 0, 1
        FROM listing i JOIN functions f ON f.id = i.function_id
        WHERE i.flow <> 'call' AND i.target - f.address BETWEEN 0 AND f.size - 1)),
weights AS (
  SELECT function_id, address, sum(samples) AS samples, sum(period) AS period,
         max(is_target) AS is_target
  FROM placed GROUP BY 1, 2),
rows AS (
  SELECT {event} AS event, f.id AS function_id, {function_name} AS function, m.name AS module,
         i.address, i.address - f.address AS "offset", lower(hex(i.bytes)) AS bytes, i.mnemonic,
         i.text, i.flow, i.target,
         coalesce(i.target_name,
                  CASE WHEN i.flow = 'call' OR i.target - f.address NOT BETWEEN 0 AND f.size - 1
                       THEN (SELECT name FROM functions
                             WHERE module_id = f.module_id AND address = i.target) END)
           AS target_name,
         w.is_target,
         CASE WHEN i.flow <> 'call' AND i.target - f.address BETWEEN 0 AND f.size - 1
              THEN CASE WHEN i.target <= i.address THEN '^' ELSE 'v' END END AS direction,
         i.file, i.line, w.samples, w.period,
         100.0 * w.period / sum(w.period) OVER (PARTITION BY f.id) AS percent,
         100.0 * w.period / whole.period AS total_percent,
         whole.samples AS event_samples, whole.period AS event_period,
         (SELECT {source} FROM (SELECT i.file AS file, i.line AS line)) AS source,
         (i.file, i.line) IS NOT (lag(i.file) OVER in_order, lag(i.line) OVER in_order) AS _is_new_line,
         sum(w.period) OVER (PARTITION BY f.id) AS _function_period
  FROM whole CROSS JOIN listing i
  JOIN weights w ON w.function_id = i.function_id AND w.address = i.address
  JOIN functions f ON f.id = i.function_id
  LEFT JOIN modules m ON m.id = f.module_id
  WINDOW in_order AS (PARTITION BY f.id ORDER BY i.address))
-- The columns that begin with _ are only for the table, which leaves out zeros and repeats.
SELECT *,
       CASE WHEN samples THEN percent END AS _percent, nullif(samples, 0) AS _samples,
       CASE WHEN is_target THEN '>' ELSE ' ' END || ifnull(direction, '') AS _jumps,
       text || ifnull(' <' || target_name || '>', '') AS _instruction,
       CASE WHEN _is_new_line THEN
         substr(file, length(rtrim(file, replace(file, '/', ''))) + 1) || ':' || line END AS _place,
       CASE WHEN _is_new_line THEN source END AS _source
FROM rows
ORDER BY _function_period DESC, function_id, address
LIMIT {limit};
