-- The histogram of spans, in steps of 1, 2, 5, 10, 20... Empty steps between others get a row too.
WITH RECURSIVE
{timed_spans},
powers (ns) AS (SELECT 1 UNION ALL SELECT 10 * ns FROM powers WHERE ns < 1e17),
steps AS (
  SELECT ns * low AS from_ns, ns * high AS to_ns
  FROM powers, (SELECT 1 AS low, 2 AS high UNION SELECT 2, 5 UNION SELECT 5, 10)),
-- A duration's first digit and its number of digits give its step.
filled AS (
  SELECT name, status, count(*) AS count, sum(duration_ns) AS duration_ns,
         CAST(substr('1122255555', 1 + substr(duration_ns, 1, 1), 1) ||
              substr('000000000000000000', 2, length(duration_ns) - 1) AS INTEGER) AS from_ns
  FROM timed_spans
  WHERE duration_ns NOT NULL
  GROUP BY name, status, from_ns)
SELECT n.name, n.status, s.from_ns, s.to_ns, ifnull(f.count, 0) AS count,
       100.0 * ifnull(f.count, 0) / n.count AS percent, ifnull(f.duration_ns, 0) AS duration_ns,
       nullif(n.status, 'complete') AS ending
FROM (SELECT name, status, min(from_ns) AS least, max(from_ns) AS most, sum(count) AS count,
             sum(duration_ns) AS duration_ns
      FROM filled GROUP BY 1, 2) n
JOIN steps s ON s.from_ns BETWEEN n.least AND n.most
LEFT JOIN filled f ON (f.name, f.status, f.from_ns) = (n.name, n.status, s.from_ns)
ORDER BY n.duration_ns DESC, n.name, n.status, s.from_ns;
