-- Each recording's share of the chosen samples.
recording_weights AS (
  SELECT s.recording_id, count(*) AS samples, sum({weight}) AS period
  FROM {db}samples s WHERE {samples} GROUP BY 1)
