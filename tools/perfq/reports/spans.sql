-- spans: how long the traced calls took. A percentile is the duration of a real call: the shortest
-- that at least that share of the calls do not exceed.
WITH
{timed_spans},
ranked AS (
  SELECT *, 100.0 * sum(count) OVER (PARTITION BY name, status ORDER BY duration_ns)
              / sum(count) OVER (PARTITION BY name, status) AS percentile
  FROM (SELECT name, status, duration_ns, count(*) AS count, sum(on_cpu_ns) AS on_cpu_ns,
               sum(off_cpu_ns) AS off_cpu_ns
        FROM timed_spans GROUP BY 1, 2, 3))
SELECT name, status, sum(count) AS count, sum(count * duration_ns) AS duration_ns,
       min(CASE WHEN percentile >= 50 THEN duration_ns END) AS p50_ns,
       min(CASE WHEN percentile >= 90 THEN duration_ns END) AS p90_ns,
       min(CASE WHEN percentile >= 99 THEN duration_ns END) AS p99_ns,
       min(CASE WHEN percentile >= 99.9 THEN duration_ns END) AS p999_ns,
       max(duration_ns) AS max_ns, sum(on_cpu_ns) AS on_cpu_ns, sum(off_cpu_ns) AS off_cpu_ns,
       100.0 * sum(off_cpu_ns) / sum(on_cpu_ns + off_cpu_ns) AS off_cpu_percent,
       nullif(status, 'complete') AS ending
FROM ranked
GROUP BY name, status
ORDER BY max(sum(count * duration_ns)) OVER (PARTITION BY name) DESC, name, ending;
