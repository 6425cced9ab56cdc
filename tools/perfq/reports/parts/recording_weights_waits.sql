-- Each recording's share of the chosen waits.
recording_weights AS (
  SELECT o.recording_id, count(*) AS samples, sum(o.duration_ns) AS period
  FROM {db}off_cpu o WHERE {off_cpu} GROUP BY 1)
