{stack_weights},
-- Each stack as the ids of its functions from the outermost, each with a comma after it. -1 is a
-- gap, 0 is unknown, and a wait ends in -2 if it was blocked and -3 if preempted.
spelt AS (
  SELECT ifnull((SELECT group_concat(step, '')
                 FROM (SELECT CASE WHEN gap THEN '-1,' ELSE '' END || ifnull(function_id, 0) || ',' AS step
                       FROM stack_frames f WHERE f.stack_id = w.stack_id AND depth >= w.first_depth
                       ORDER BY depth DESC LIMIT -1)), '') || ifnull((-2 - preempted) || ',', '') AS rest,
         samples, period
  FROM stack_weights w),
-- A function that is on the path already leads back to its place there.
folding (path, step, rest, samples, period) AS (
  SELECT ',', '', rest, samples, period FROM spelt
  UNION ALL
  SELECT CASE WHEN step + 0 > 0 AND instr(path, ',' || step)
              THEN substr(path, 1, instr(path, ',' || step)) ELSE path END || step,
         substr(rest, 1, instr(rest, ',')), substr(rest, instr(rest, ',') + 1), samples, period
  FROM folding WHERE step <> '' OR rest <> ''),
climb (path, parent, own, samples, period) AS (
  SELECT NULL, path, NULL, samples, period FROM folding WHERE step = '' AND rest = ''
  UNION ALL
  SELECT parent, rtrim(rtrim(parent, ','), '-0123456789'), path IS NULL, samples, period
  FROM climb WHERE parent <> ','),
branches AS (
  SELECT path AS id, CASE parent WHEN ',' THEN 0 ELSE parent END AS parent_id,
         nullif(substr(path, length(parent) + 1) + 0, 0) AS function_id,
         sum(own * samples) AS self_samples, sum(samples) AS total_samples,
         sum(own * period) AS self_period, sum(period) AS total_period
  FROM climb WHERE path NOT NULL GROUP BY path
  HAVING 100.0 * sum(period) >= {min_percent} * (SELECT period FROM whole))
