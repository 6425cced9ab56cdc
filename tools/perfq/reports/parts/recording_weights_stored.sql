-- Each recording's whole, from the totals that perf2sql stored.
recording_weights AS (
  SELECT e.recording_id, sum(e.samples) AS samples, sum(coalesce(e.period, e.samples)) AS period
  FROM {db}events e WHERE {events} GROUP BY 1)
