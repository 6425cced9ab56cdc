-- syscalls: system calls by the time spent in them. A percentile is the duration of a real call:
-- the shortest that at least that share of the calls do not exceed. A call that was seen only
-- entering or leaving is counted, and has no duration.
WITH
durations AS (
  SELECT coalesce(y.name, 'syscall_' || y.number) AS name, y.duration_ns, count(*) AS count,
         count(y.duration_ns) AS timed, sum(coalesce(y.result BETWEEN -4095 AND -1, 0)) AS errors
  FROM syscalls y
  WHERE {syscalls}
  GROUP BY 1, 2),
ranked AS (
  SELECT *, 100.0 * sum(timed) OVER (PARTITION BY name ORDER BY duration_ns)
              / sum(timed) OVER (PARTITION BY name) AS percentile
  FROM durations)
SELECT name, sum(count) AS count, sum(errors) AS errors, sum(count * duration_ns) AS duration_ns,
       min(CASE WHEN percentile >= 50 THEN duration_ns END) AS p50_ns,
       min(CASE WHEN percentile >= 90 THEN duration_ns END) AS p90_ns,
       min(CASE WHEN percentile >= 99 THEN duration_ns END) AS p99_ns,
       max(duration_ns) AS max_ns, sum(count - timed) AS untimed
FROM ranked
GROUP BY name
ORDER BY 4 DESC, 2 DESC, 1
LIMIT {limit};
