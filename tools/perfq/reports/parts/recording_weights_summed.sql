-- For one run only: the whole that tree/sums.c found, all put down to one of its recordings.
recording_weights AS (
  SELECT (SELECT r.id FROM {db}recordings r WHERE {compared}) AS recording_id, samples, period
  FROM {sums}_whole)
