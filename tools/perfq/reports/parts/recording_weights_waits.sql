-- Each recording's share of the chosen time. Waits are not sampled, so `samples` is how many it
-- would take to know the whole as well as it is known.
recording_weights AS (
  SELECT recording_id, samples * (period / on_cpu) * (period / on_cpu) AS samples, period
  FROM (SELECT s.recording_id, sum(s.preempted IS NULL) AS samples, sum(s.weight) AS period,
               total(s.weight * (s.preempted IS NULL)) AS on_cpu
        FROM {weighed} GROUP BY 1))
