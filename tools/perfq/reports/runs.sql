-- For each recording, the id of the one that begins its run, or 0 if that is itself. A run's files
-- have one command line, which asks for rotation or snapshots; from rec, one `run_ns`; and one
-- clock, that of a host between boots. The wall clock may have been set meanwhile, so times of boot
-- a minute apart are the same.
WITH
files AS (
  SELECT r.id, r.hostname, r.command || ' ' || ifnull(f.value, '') AS command, r.start_ns,
         strftime('%s', r.started_at) - r.start_ns / 1e9 AS booted
  FROM recordings r LEFT JOIN facts f ON f.recording_id = r.id AND f.key = 'run_ns'
  WHERE {recordings} AND r.start_ns IS NOT NULL
    AND (r.command GLOB '* --switch-o*' OR r.command GLOB '* --overw*')),
gaps AS (
  SELECT *, booted - lag(booted) OVER (PARTITION BY hostname, command ORDER BY booted) AS gap
  FROM files),
boots AS (
  SELECT *, total(gap > 60) OVER (PARTITION BY hostname, command ORDER BY booted) AS boot
  FROM gaps),
runs AS (
  SELECT id, first_value(id) OVER (PARTITION BY hostname, command, boot
                                   ORDER BY start_ns, id) AS first_id
  FROM boots)
SELECT id, max(first_id)
FROM (SELECT id, 0 AS first_id FROM recordings
      UNION ALL
      SELECT id, first_id FROM runs WHERE id <> first_id)
GROUP BY id
ORDER BY id;
