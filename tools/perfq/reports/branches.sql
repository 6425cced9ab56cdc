-- branches: the taken branches of the samples' branch stacks, by the functions at their two ends.
-- Each weighs what its sample does. cycles is the mean time since the branch before.
WITH
pairs AS (
  SELECT b.from_function_id, b.to_function_id, count(*) AS count,
         sum({weight}) AS period, sum(b.mispredicted) AS mispredicted,
         100 * avg(b.mispredicted) AS mispredicted_percent, avg(nullif(b.cycles, 0)) AS cycles
  FROM branches b JOIN samples s ON s.id = b.sample_id
  WHERE {samples}
  GROUP BY 1, 2)
SELECT {event} AS event,
       (SELECT {function_name}
        FROM functions f JOIN modules m ON m.id = f.module_id
        WHERE f.id = p.from_function_id) AS from_function,
       (SELECT {function_name}
        FROM functions f JOIN modules m ON m.id = f.module_id
        WHERE f.id = p.to_function_id) AS to_function,
       p.count, p.period, 100.0 * p.period / sum(p.period) OVER () AS percent, p.mispredicted,
       p.mispredicted_percent, p.cycles
FROM pairs p
ORDER BY p.period DESC, 2, 3
LIMIT {limit};
